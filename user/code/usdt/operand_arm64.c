/* SPDX-License-Identifier: MIT */
/* The forms are REGISTER, NUMBER, [REGISTER], [REGISTER, NUMBER] and [REGISTER, REGISTER, lsl N].
 */
#include "code/usdt/operand_place.h"

#if defined(__aarch64__)

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define STACK_POINTER 31

static bool read_register(const char **text, uint8_t *word)
{
	char *end;
	long number;

	if (strncmp(*text, "sp", 2) == 0 || strncmp(*text + (**text != '\0'), "zr", 2) == 0) {
		*word = **text == 's' ? STACK_POINTER : NO_REGISTER;
		*text += **text == 's' ? 2 : 3;
		return true;
	}
	if ((**text != 'x' && **text != 'w') || !isdigit((unsigned char)(*text)[1]))
		return false;
	number = strtol(*text + 1, &end, 10);
	*word = (uint8_t)number;
	*text = end;
	return number < STACK_POINTER;
}

static bool read_number(const char **text, uint64_t *number)
{
	const char *start = *text + (**text == '#');
	char *end;

	*number = strtoull(start, &end, 0);
	*text = end;
	return end != start;
}

static bool skip(const char **text, const char *word)
{
	bool is_there = strncmp(*text, word, strlen(word)) == 0;

	*text += is_there ? strlen(word) : 0;
	*text += strspn(*text, " ");
	return is_there;
}

bool operand_place_parse(const char *text, struct parsed_operand *parsed)
{
	struct operand *operand = &parsed->operand;
	uint64_t scale = 0;

	operand->is_in_memory = skip(&text, "[");
	if (!operand->is_in_memory)
		return (read_register(&text, &operand->base) ||
			read_number(&text, &operand->displacement)) &&
		       !*text;
	if (!read_register(&text, &operand->base))
		return false;
	if (skip(&text, ",") && !(*text == 'x' ? read_register(&text, &operand->index)
					       : read_number(&text, &operand->displacement)))
		return false;
	if (skip(&text, ",") && !(skip(&text, "lsl") && read_number(&text, &scale)))
		return false;
	operand->scale = (uint8_t)scale;
	return strcmp(text, "]") == 0;
}

struct operand operand_of_function(int argument)
{
	return (struct operand){
		.base = (uint8_t)argument, .index = NO_REGISTER, .bytes = 8, .is_signed = true
	};
}

#endif
