/* SPDX-License-Identifier: MIT */
/* A function's instructions, and where a probe can go among them. */
#ifndef SPANBPF_CODE_BODY_H
#define SPANBPF_CODE_BODY_H

#include "base/key_table.h"
#include "code/files/symbols.h"
#include "code/probes/instruction.h"

#define FUNCTION_BYTES_MAX (16 << 20)
#define COLD_PARTS_MAX 4

/* All zeros is an empty one. */
struct body {
	struct instruction *instructions;
	size_t count, capacity;
	struct key_table starts,
		targets; /* of instructions, to their indexes plus 1; and of jumps */
	const struct symbol *parts[1 + COLD_PARTS_MAX];
	size_t part_count;
	/*
	 * It is instructions throughout, and each jump lands on one. A probe in the middle of an
	 * instruction, or in a table, would break the program.
	 */
	bool is_sound;
};

/* With its cold parts. */
int body_read(struct body *body, const struct code_file *file, const struct symbols *symbols,
	      const struct symbol *symbol, struct error *error);
/* The first few instructions at an address where one is known to start. */
int body_read_start(struct body *body, const struct code_file *file, uint64_t address,
		    struct error *error);
void body_release(struct body *body);

bool body_holds(const struct body *body, uint64_t address);

/*
 * The instruction to probe in place of the one at `first`: one that always comes right after it and
 * after nothing else, and that is cheap if any is. The stack pointer may have moved only if there
 * is a `stack_offset` to set. NULL if none can be probed.
 */
const struct instruction *body_settle(const struct body *body, size_t first,
				      uint64_t *stack_offset);

#endif
