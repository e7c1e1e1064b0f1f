/* SPDX-License-Identifier: MIT */
#include "format/read.h"

static int read_text(struct input *input, struct read_request *request, struct error *error)
{
	if (input_skip_blanks(input, error))
		return -1;
	if (!input->length)
		return error_set(
			error,
			"it is empty; save a profile with `spanbpf attach -p PID -o FILE.json`");
	if (json_read(input, request, error))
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
