/* SPDX-License-Identifier: MIT */
#include "base/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

size_t text_decode(const char *text, size_t length, uint32_t *code_point)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	uint32_t value = (unsigned char)text[0];
	size_t bytes = value >= 0xf0 ? 4 : value >= 0xe0 ? 3 : 2;

	*code_point = value;
	if (value < 0x80)
		return 1;
	if (value < 0xc0 || value > 0xf4 || bytes > length)
		return 0;
	value &= 0x7fU >> bytes;
	for (size_t index = 1; index < bytes; index++) {
		if (((unsigned char)text[index] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | ((unsigned char)text[index] & 0x3f);
	}
	if (value < least[bytes] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return bytes;
}

bool text_is_ascii(const char *bytes, size_t length)
{
	uint64_t word, seen = 0;
	size_t offset = 0;

	/* A NUL borrows, and so sets its top bit too. */
	for (; offset + sizeof(word) <= length; offset += sizeof(word)) {
		memcpy(&word, bytes + offset, sizeof(word));
		seen |= word | (word - 0x0101010101010101ULL);
	}
	for (; offset < length; offset++)
		seen |= (signed char)bytes[offset] > 0 ? 0 : 0x80;
	return !(seen & 0x8080808080808080ULL);
}

size_t text_repair(char *out, const char *bytes, size_t length)
{
	size_t written = 0;

	for (size_t offset = 0; offset < length;) {
		uint32_t code_point;
		size_t size = text_decode(bytes + offset, length - offset, &code_point);

		if (size && code_point) {
			while (size--)
				out[written++] = bytes[offset++];
		} else {
			written += (size_t)snprintf(out + written, 5, "\\x%02x", code_point & 0xff);
			offset++;
		}
	}
	out[written] = '\0';
	return written;
}

static bool is_unsafe(uint32_t code_point)
{
	return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f) ||
	       (code_point >= 0x2028 && code_point <= 0x202e) ||
	       (code_point >= 0x2066 && code_point <= 0x2069) || code_point == 0xfeff ||
	       code_point == 0xfffe || code_point == 0xffff;
}

const char *text_next_visible(const char **text, char shown[TEXT_ESCAPE_BYTES])
{
	uint32_t code_point;
	/* A NUL is not a continuation byte, so decoding never reads past the end of the string. */
	size_t size = text_decode(*text, 4, &code_point);

	if (size && !is_unsafe(code_point)) {
		memcpy(shown, *text, size);
		shown[size] = '\0';
	} else if (code_point == '\n' || code_point == '\t' || code_point == '\r') {
		snprintf(shown, TEXT_ESCAPE_BYTES, "\\%c",
			 code_point == '\n'   ? 'n'
			 : code_point == '\t' ? 't'
					      : 'r');
	} else {
		snprintf(shown, TEXT_ESCAPE_BYTES, size > 1 ? "\\u%04x" : "\\x%02x",
			 code_point & 0xffff);
	}
	*text += size ? size : 1;
	return shown;
}

void text_write_visible(FILE *out, const char *text, const char *also)
{
	char shown[TEXT_ESCAPE_BYTES];

	while (*text) {
		if (also[0] && strchr(also, *text))
			fprintf(out, "\\x%02x", *text++);
		else if (*text >= ' ' && *text <= '~')
			putc_unlocked(*text++, out);
		else
			fputs_unlocked(text_next_visible(&text, shown), out);
	}
}

static size_t columns_of(const char *shown)
{
	uint32_t code_point;
	int columns;

	if (text_decode(shown, 4, &code_point) == 1)
		return strlen(shown);
	columns = wcwidth((wchar_t)code_point);
	return columns < 0 ? 1 : (size_t)columns;
}

size_t text_write_clipped(FILE *out, const char *text, size_t columns)
{
	char shown[TEXT_ESCAPE_BYTES];
	size_t used = 0;

	while (*text) {
		size_t more = columns_of(text_next_visible(&text, shown));

		if (used + more > columns)
			break;
		used += more;
		if (out)
			fputs_unlocked(shown, out);
	}
	return used;
}

char *text_repaired_copy(const char *bytes, size_t length, struct error *error)
{
	bool ascii = text_is_ascii(bytes, length);
	char *roomy = ascii ? NULL : malloc(4 * length + 1);
	char *copy = ascii   ? strndup(bytes, length)
		     : roomy ? strndup(roomy, text_repair(roomy, bytes, length))
			     : NULL;

	free(roomy);
	if (!copy)
		(void)error_no_memory(error);
	return copy;
}

size_t text_distance(const char *first, const char *second)
{
	size_t first_length = strnlen(first, 255), second_length = strnlen(second, 255);
	size_t row[256];

	for (size_t column = 0; column <= second_length; column++)
		row[column] = column;
	for (size_t line = 0; line < first_length; line++) {
		size_t diagonal = row[0]++;

		for (size_t column = 1; column <= second_length; column++) {
			size_t best = diagonal + (tolower((unsigned char)first[line]) !=
						  tolower((unsigned char)second[column - 1]));

			diagonal = row[column];
			if (row[column] + 1 < best)
				best = row[column] + 1;
			if (row[column - 1] + 1 < best)
				best = row[column - 1] + 1;
			row[column] = best;
		}
	}
	return row[second_length];
}
