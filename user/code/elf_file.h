/* SPDX-License-Identifier: MIT */
/* An executable or library, which may be malformed: its segments, and the runtime's probes. */
#ifndef SPANBPF_CODE_ELF_FILE_H
#define SPANBPF_CODE_ELF_FILE_H

#include "base/error.h"

#include <gelf.h>
#include <spanbpf/probes.h>
#include <stdbool.h>

struct elf_file {
	int descriptor; /* borrowed */
	Elf *elf;
	GElf_Phdr *loads;
	size_t load_count, load_capacity;
};

/* Offsets in the file. */
struct probe_places {
	uint64_t code[PROBE_KINDS];
	uint64_t semaphore[PROBE_KINDS];
};

int elf_file_open(struct elf_file *file, int descriptor, struct error *error);
void elf_file_close(struct elf_file *file);

bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* Whether the file holds a copy of the runtime, and where its probes are. */
bool elf_find_probes(int descriptor, struct probe_places *places);

#endif
