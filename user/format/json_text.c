/* SPDX-License-Identifier: MIT */
#include "format/json_text.h"

#include "base/text.h"

#include <stdbool.h>

void json_text_write(FILE *out, const char *text)
{
	char shown[TEXT_ESCAPE_BYTES];

	putc_unlocked('"', out);
	while (*text) {
		uint32_t code_point;
		bool valid = text_decode(text, 4, &code_point) != 0;

		text_next_visible(&text, shown);
		if (code_point == '"' || code_point == '\\')
			fprintf(out, "\\%c", (char)code_point);
		else if (code_point == '<' || shown[0] == '\\')
			fprintf(out, "\\u%04x", valid ? code_point : 0xfffd);
		else
			fputs_unlocked(shown, out);
	}
	putc_unlocked('"', out);
}
