/* SPDX-License-Identifier: MIT */
#include "code/usdt/operands.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Blanks separate the operands, but not inside brackets. */
bool operand_text(const char *operands, int argument, char text[OPERAND_TEXT_BYTES])
{
	for (;; argument--) {
		size_t length = 0;

		operands += strspn(operands, " ");
		for (int depth = 0; operands[length] && (depth > 0 || operands[length] != ' ');
		     length++)
			depth += (operands[length] == '[' || operands[length] == '(') -
				 (operands[length] == ']' || operands[length] == ')');
		if (!length || !argument) {
			snprintf(text, OPERAND_TEXT_BYTES, "%.*s",
				 length < OPERAND_TEXT_BYTES ? (int)length : 0, operands);
			return length != 0;
		}
		operands += length;
	}
}

/* The size comes first, and is negative for a signed argument. The oldest notes have none. */
bool operand_parse(const char *text, struct parsed_operand *parsed)
{
	char *end;
	long size = strtol(text, &end, 10);

	if (*end == '@')
		text = end + 1;
	else
		size = -8;
	*parsed = (struct parsed_operand){
		.operand = { .base = NO_REGISTER, .index = NO_REGISTER, .is_signed = size < 0 }
	};
	if (size < -8 || size > 8 || !size || strchr(text, '@'))
		return false;
	parsed->operand.bytes = (uint8_t)labs(size);
	return operand_place_parse(text, parsed);
}
