/* SPDX-License-Identifier: MIT */
/* The part of an operand that depends on the machine. */
#ifndef SPANBPF_CODE_USDT_OPERAND_PLACE_H
#define SPANBPF_CODE_USDT_OPERAND_PLACE_H

#include <stdbool.h>
#include <stddef.h>

#include <spanbpf/probe_names.h>

#define OPERAND_TEXT_BYTES 256

/* The caller adds the variable's address to the displacement, unless its name is "". */
struct parsed_operand {
	struct operand operand;
	char variable[OPERAND_TEXT_BYTES];
};

/* Reads what follows the "@". Returns false for a form that is not known. */
bool operand_place_parse(const char *text, struct parsed_operand *parsed);
/* Where a function has that integer or pointer argument as it is entered. */
struct operand operand_of_function(int argument);

#endif
