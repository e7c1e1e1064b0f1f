/* SPDX-License-Identifier: MIT */
/* Works out where an argument of a USDT probe or of a function is, for BPF to read it. */
#ifndef SPANBPF_CODE_USDT_OPERANDS_H
#define SPANBPF_CODE_USDT_OPERANDS_H

#include <stdbool.h>
#include <stddef.h>

#include <spanbpf/probe_names.h>

#define OPERAND_TEXT_BYTES 256

/* The caller adds the variable's address to the displacement, unless its name is "". */
struct parsed_operand {
	struct operand operand;
	char variable[OPERAND_TEXT_BYTES];
};

/* Copies one of a site's operands, such as "-4@8(%rbp)". Returns false if it has no such argument.
 */
bool operand_text(const char *operands, int argument, char text[OPERAND_TEXT_BYTES]);
/* Returns false for a form that BPF cannot read, such as a floating-point or thread-local one. */
bool operand_parse(const char *text, struct parsed_operand *parsed);
/* Where a function has that integer or pointer argument as it is entered. */
struct operand operand_of_function(int argument);

#endif
