/* SPDX-License-Identifier: MIT */
/* The span sites in an ELF file or in a process, found without running anything. */
#ifndef SPANBPF_CODE_SITES_H
#define SPANBPF_CODE_SITES_H

#include "os/process_mappings.h"

#include <stddef.h>

struct site {
	char *name, *file;
	uint32_t line;
	char *object; /* the executable or library */
};

/* All zeros is an empty list. It owns the sites' text. */
struct site_list {
	struct site *sites;
	size_t count, capacity;
};

int sites_add_file(struct site_list *list, int descriptor, const char *object, struct error *error);
int sites_add_process(struct site_list *list, const struct process_handle *process,
		      struct error *error);
/* By object, file and line. A template or inline function's copies become one. */
void sites_sort(struct site_list *list);
void sites_release(struct site_list *list);

#endif
