/* SPDX-License-Identifier: MIT */
#include "format/read/read.h"

#include "format/read/folded_read.h"
#include "format/read/json_read.h"

#include <string.h>

/* How much of the first line is looked at to tell JSON from folded stacks. */
#define SNIFF_BYTES 65536

/* A folded stack can start with a bracket too, as in "[unknown];main 12". */
static bool is_json(const struct input *input)
{
	size_t length = input->length < SNIFF_BYTES ? input->length : SNIFF_BYTES;
	size_t line = 0;

	if (input->text[0] != '{' && input->text[0] != '[')
		return false;
	while (line < length && input->text[line] != '\n' && input->text[line] != '\r')
		line++;
	return memmem(input->text, line, "\":", 2) || !folded_is_line(input->text, line);
}

static int read_text(struct input *input, struct read_request *request, struct error *error)
{
	if (input_skip_blanks(input, error) || input_want(input, SNIFF_BYTES, error))
		return -1;
	if (!input->length)
		return error_set(
			error,
			"it is empty; save a profile with `spanbpf attach -p PID -o FILE.json`");
	if ((is_json(input) ? json_read : folded_read)(input, request, error))
		return -1;
	if (input->cut && !request->cut_line)
		request->cut_line = input->line;
	return 0;
}

int read_windows(int descriptor, struct read_request *request, struct error *error)
{
	struct input input;
	int result;

	request->windows = 0;
	request->cut_line = 0;
	if (input_open(&input, descriptor, error))
		return -1;
	result = read_text(&input, request, error);
	input_close(&input);
	return result;
}
