/* SPDX-License-Identifier: MIT */
/* AT&T's syntax: %REGISTER, $SUM, or SUM(BASE,INDEX,SCALE). A sum has numbers and one variable. */
#include "code/usdt/operand_place.h"

#if defined(__x86_64__)

#include "base/array.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"
#define HIGH_BYTE 4

/* By their words in struct pt_regs. Each row has the names from the widest, and last the high byte.
 */
static const char *const registers[][HIGH_BYTE + 1] = {
	{ "r15", "r15d", "r15w", "r15b" },  { "r14", "r14d", "r14w", "r14b" },
	{ "r13", "r13d", "r13w", "r13b" },  { "r12", "r12d", "r12w", "r12b" },
	{ "rbp", "ebp", "bp", "bpl" },	    { "rbx", "ebx", "bx", "bl", "bh" },
	{ "r11", "r11d", "r11w", "r11b" },  { "r10", "r10d", "r10w", "r10b" },
	{ "r9", "r9d", "r9w", "r9b" },	    { "r8", "r8d", "r8w", "r8b" },
	{ "rax", "eax", "ax", "al", "ah" }, { "rcx", "ecx", "cx", "cl", "ch" },
	{ "rdx", "edx", "dx", "dl", "dh" }, { "rsi", "esi", "si", "sil" },
	{ "rdi", "edi", "di", "dil" },	    [19] = { "rsp", "esp", "sp", "spl" },
};

static bool read_register(const char **text, uint8_t *word, uint8_t *shift)
{
	size_t length = **text == '%' ? strspn(*text + 1, NAME_CHARACTERS) : 0;

	for (size_t row = 0; length && row < ARRAY_LENGTH(registers); row++) {
		for (int width = 0; width <= HIGH_BYTE && registers[row][width]; width++) {
			if (strlen(registers[row][width]) != length ||
			    strncmp(registers[row][width], *text + 1, length) != 0)
				continue;
			*word = (uint8_t)row;
			*shift = width == HIGH_BYTE ? 8 : 0;
			*text += 1 + length;
			return true;
		}
	}
	return false;
}

static bool read_sum(const char **text, struct parsed_operand *parsed)
{
	while (**text && **text != '(') {
		bool is_negative = **text == '-';
		const char *term = *text + (is_negative || **text == '+');
		size_t length = strspn(term, NAME_CHARACTERS);
		char *end;

		*text = term + length;
		if (isdigit((unsigned char)*term)) {
			uint64_t number = strtoull(term, &end, 0);

			parsed->operand.displacement += is_negative ? -number : number;
			if (end != *text)
				return false;
		} else if (!length || is_negative || parsed->variable[0] ||
			   length >= sizeof(parsed->variable)) {
			return false;
		} else {
			memcpy(parsed->variable, term, length);
		}
	}
	return true;
}

static bool read_address(const char *text, struct parsed_operand *parsed)
{
	struct operand *operand = &parsed->operand;
	uint8_t shift;

	/* The assembler makes this the variable's own address. */
	if (strcmp(text, "%rip)") == 0)
		return parsed->variable[0];
	if (*text != ',' && !read_register(&text, &operand->base, &shift))
		return false;
	if (*text == ',' && (text++, !read_register(&text, &operand->index, &shift)))
		return false;
	if (text[0] == ',' && text[1] && strchr("1248", text[1])) {
		operand->scale = (uint8_t)__builtin_ctz((unsigned int)(text[1] - '0'));
		text += 2;
	}
	return strcmp(text, ")") == 0;
}

bool operand_place_parse(const char *text, struct parsed_operand *parsed)
{
	if (*text == '%')
		return read_register(&text, &parsed->operand.base, &parsed->operand.shift) &&
		       !*text;
	parsed->operand.is_in_memory = *text != '$';
	text += *text == '$';
	if (!*text || !read_sum(&text, parsed))
		return false;
	return !*text || (parsed->operand.is_in_memory && read_address(text + 1, parsed));
}

struct operand operand_of_function(int argument)
{
	static const uint8_t words[] = { 14, 13, 12, 11, 9, 8 };

	return (struct operand){
		.base = words[argument], .index = NO_REGISTER, .bytes = 8, .is_signed = true
	};
}

#endif
