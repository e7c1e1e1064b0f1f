/* SPDX-License-Identifier: MIT */
/* Works out where an argument of a USDT probe or of a function is, for BPF to read it. */
#ifndef SPANBPF_CODE_USDT_OPERANDS_H
#define SPANBPF_CODE_USDT_OPERANDS_H

#include "code/usdt/operand_place.h"

/* Copies one of a site's operands, such as "-4@8(%rbp)". Returns false if it has no such argument.
 */
bool operand_text(const char *operands, int argument, char text[OPERAND_TEXT_BYTES]);
/* Returns false for a form that BPF cannot read, such as a floating-point or thread-local one. */
bool operand_parse(const char *text, struct parsed_operand *parsed);

#endif
