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

struct code_source {
	struct elf_file elf;
	const char *path; /* as its process knows it */
	int root;	  /* that process's root directory, or -1 for the loader's own */
};

/* Offsets in the file. */
struct probe_offsets {
	uint64_t code[PROBE_KINDS];
	uint64_t semaphore[PROBE_KINDS];
};

int elf_file_open(struct elf_file *file, int descriptor, struct error *error);
void elf_file_close(struct elf_file *file);
/* Says that a file has used up its ration. Returns -1. */
int elf_file_too_large(struct error *error);

bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);
/* Fills `header` too. NULL if either cannot be read. */
const char *elf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header);

/* 1 if the file holds a copy of the runtime, whose probes are then in `places`; 0 if not; or -1. */
int elf_find_probes(int descriptor, struct probe_offsets *places, struct error *error);

#endif
