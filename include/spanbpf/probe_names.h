/* SPDX-License-Identifier: MIT */
/* How BPF makes a span's name from the arguments of a probe or a function, for --as. */
#ifndef SPANBPF_PROBE_NAMES_H
#define SPANBPF_PROBE_NAMES_H

#ifndef __bpf__
#include <stdint.h>
#endif

#define PAIRS_MAX 64
#define NAME_FIELDS_MAX 4
#define FIELD_TEXT_BYTES 256
#define STATEMENT_BYTES 2048 /* only this much of a statement is read */
#define RECIPES_MAX 16384
#define MADE_NAMES_MAX 16384
#define MADE_NAMES_OF_A_RULE 4096
#define COUNTED_RULES 256 /* rules this far apart share that limit */

enum field_format {
	FIELD_NUMBER,
	FIELD_INT,
	FIELD_HEX,
	FIELD_STRING,
	FIELD_SQL,
	FIELD_FORMATS
};

#define NO_REGISTER 0xff

/* The value is base + (index << scale) + displacement, or what is in memory at that address. */
struct operand {
	uint64_t displacement;
	uint8_t base, index; /* words of the kernel's struct pt_regs, or NO_REGISTER */
	uint8_t scale;
	uint8_t shift; /* 8 for a register such as ah */
	uint8_t bytes;
	uint8_t is_signed, is_in_memory;
	uint8_t format; /* enum field_format */
};

enum recipe_flag {
	RECIPE_IS_OUTERMOST = 1,
	RECIPE_NEVER_RECURS = 2,
	RECIPE_RECURS = 4,
	RECIPE_IS_UNREADABLE = 8, /* the loader does not know where an argument is at this site */
};

/* How one site starts a span. */
struct recipe {
	uint32_t rule;	 /* its index among the user's rules */
	uint32_t name;	 /* the span's number, if it has no fields */
	uint32_t source; /* the number of its pair's start */
	uint32_t site;	 /* the low bits of its address */
	uint8_t pair;	 /* the bit of its pair */
	uint8_t flags;
	uint8_t field_count;
	uint8_t unused[5];
	struct operand fields[NAME_FIELDS_MAX];
};

/* What a recipe has read. The loader puts it into the rule's template. */
struct made_name {
	uint32_t rule, was_cut;
	union field_value {
		struct {
			uint64_t bits, is_signed;
		} number;
		char text[FIELD_TEXT_BYTES + 8]; /* the word with its NUL is padded with zeros */
	} fields[NAME_FIELDS_MAX];
};

#endif
