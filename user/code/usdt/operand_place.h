/* SPDX-License-Identifier: MIT */
/* The part of an operand that depends on the machine. */
#ifndef SPANBPF_CODE_USDT_OPERAND_PLACE_H
#define SPANBPF_CODE_USDT_OPERAND_PLACE_H

#include "code/usdt/operands.h"

/* Reads what follows the "@". Returns false for a form that is not known. */
bool operand_place_parse(const char *text, struct parsed_operand *parsed);

#endif
