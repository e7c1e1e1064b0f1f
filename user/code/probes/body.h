/* SPDX-License-Identifier: MIT */
/* A function's instructions, and where a probe can go among them. */
#ifndef SPANBPF_CODE_BODY_H
#define SPANBPF_CODE_BODY_H

#include "base/key_table.h"
#include "code/files/symbols.h"
#include "code/probes/instruction.h"

#define FUNCTION_BYTES_MAX (16 << 20)
#define COLD_PARTS_MAX 4

/* Start with all zeros. */
struct body {
	struct instruction *instructions;
	size_t count, capacity;
	struct key_table starts,
		/*
		 * Two tables by address: each instruction's index plus 1, and the targets of jumps.
		 */
		targets;
	const struct symbol *parts[1 + COLD_PARTS_MAX];
	size_t part_count;
	/*
	 * Whether every byte decodes, and every jump lands on the start of an instruction. A probe
	 * in the middle of an instruction, or in a table of data, would break the program.
	 */
	bool is_sound;
};

/* Reads a function, with the cold parts that the compiler has moved elsewhere. */
int body_read(struct body *body, const struct code_file *file, const struct symbols *symbols,
	      const struct symbol *symbol, struct error *error);
/* Reads the first few instructions at an address where one is known to start. */
int body_read_start(struct body *body, const struct code_file *file, uint64_t address,
		    struct error *error);
/* Returns how many of the bytes at an address of the file could be read. */
size_t body_read_bytes(const struct code_file *file, uint64_t address, void *bytes, size_t length);
void body_release(struct body *body);

bool body_holds(const struct body *body, uint64_t address);

/*
 * Returns the best instruction to probe instead of the one at `first`, or NULL if none can be
 * probed. The result runs exactly when `first` does, and is one that the kernel emulates if there
 * is such a one. It may come after a change of the stack pointer only if the caller passes
 * `stack_offset`.
 */
const struct instruction *body_settle(const struct body *body, size_t first,
				      uint64_t *stack_offset);

#endif
