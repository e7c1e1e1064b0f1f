/* SPDX-License-Identifier: MIT */
/* Follows /tmp/perf-PID.map, in which a JIT compiler names the code that it makes. Anyone can write
 * in /tmp, so the file is used only if it is the process's own. */
#ifndef SPANBPF_CODE_PLACES_JIT_MAP_H
#define SPANBPF_CODE_PLACES_JIT_MAP_H

#include "os/process.h"

struct jit_map;

/* `root` points to a descriptor of the process's root directory, and must outlive the map. */
struct jit_map *jit_map_new(const struct process_handle *process, const int *root,
			    struct warnings *warnings, struct error *error);
void jit_map_free(struct jit_map *map);

/* `*name` is NULL if the map lacks the address. It lasts until the next call. */
int jit_map_find(struct jit_map *map, uint64_t address, const char **name, struct error *error);
/* The next search first reads what the file has gained. */
void jit_map_expire(struct jit_map *map);

#endif
