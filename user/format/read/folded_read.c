/* SPDX-License-Identifier: MIT */
#include "format/read/folded_read.h"

#include <string.h>

#define REMEDY "give JSON from spanbpf or MongoDB's profiler, or folded stacks"

static bool is_blank(char character)
{
	return character == ' ' || character == '\t';
}

/* The length of the stack in "a;b;c VALUE", or 0 if the line has another form. */
static size_t split_line(const char *line, size_t length, quantity *value)
{
	char number[41];
	size_t start;

	while (length && is_blank(line[length - 1]))
		length--;
	for (start = length; start && !is_blank(line[start - 1]); start--)
		;
	if (length - start >= sizeof(number) || start == length)
		return 0;
	memcpy(number, line + start, length - start);
	number[length - start] = '\0';
	if ((size_t)quantity_scan(number, value) != length - start || *value > 1e19L)
		return 0;
	while (start && is_blank(line[start - 1]))
		start--;
	return start;
}

bool folded_is_line(const char *line, size_t length)
{
	quantity value;

	return split_line(line, length, &value) > 0;
}

/*
 * `last` holds the previous line's path at each depth. Neighbouring lines share most of their
 * stacks, so those paths are tried first.
 */
static int add_stack(struct profile *profile, const char *stack, size_t length, quantity nanos,
		     uint32_t last[PROFILE_DEPTH_MAX + 1], struct error *error)
{
	const char *end = stack + length;
	uint32_t index = 0;

	for (; stack <= end; last++) {
		const char *separator = memchr(stack, ';', (size_t)(end - stack));
		size_t name_length = (size_t)((separator ? separator : end) - stack);
		const struct path *guess = &profile->paths[*last];

		if (!*last || guess->parent != index || strlen(guess->name) != name_length ||
		    memcmp(guess->name, stack, name_length) != 0)
			*last = profile_child(profile, index, stack, name_length, error);
		index = *last;
		if (!index)
			return -1;
		stack += name_length + 1;
	}
	profile->paths[index].values[METRIC_EXCLUSIVE] += nanos;
	return 0;
}

/* Reads a whole line into the buffer. `*length` leaves out its ending, which may be a bare CR. */
static int next_line(struct input *input, size_t *length, struct error *error)
{
	for (*length = 0;; ++*length) {
		if (*length == input->length && input_want(input, 2 * input->length + 1, error))
			return -1;
		if (*length == input->length || input->text[*length] == '\n' ||
		    input->text[*length] == '\r')
			return 0;
	}
}

static int check_stacks(size_t lines, size_t lines_with_two_values, struct error *error)
{
	if (!lines)
		return error_set(error, "it holds no stack; " REMEDY);
	if (lines > 2 && lines_with_two_values == lines)
		return error_set(
			error,
			"every line has two values, as in a comparison; give each side's own file");
	return 0;
}

static int read_lines(struct input *input, struct profile *profile, struct read_request *request,
		      struct error *error)
{
	uint32_t last[PROFILE_DEPTH_MAX + 1] = { 0 };
	size_t lines = 0, lines_with_two_values = 0;

	for (;;) {
		size_t length, stack_length;
		quantity value;

		if (input_skip_blanks(input, error) || next_line(input, &length, error))
			return -1;
		if (!length)
			return check_stacks(lines, lines_with_two_values, error);
		stack_length = split_line(input->text, length, &value);
		if (length == input->length && (!stack_length || input->cut) && lines) {
			request->cut_line = input->line;
		} else if (stack_length && (input->text[0] != '#' || input->text[1] != ' ')) {
			if (add_stack(profile, input->text, stack_length,
				      value * request->folded_unit_nanos, last, error))
				return error_prefix(error, "line %zu", input->line);
			lines++;
			lines_with_two_values += folded_is_line(input->text, stack_length);
		} else if (input->text[0] != '#') {
			return error_set(
				error,
				"line %zu: neither JSON nor a folded stack such as 'a;b;c 100'; " REMEDY,
				input->line);
		}
		input_consume(input, length);
	}
}

int folded_read(struct input *input, struct read_request *request, struct error *error)
{
	struct profile *profile = profile_new(error);
	int result = profile ? read_lines(input, profile, request, error) : -1;

	for (size_t index = result ? 0 : profile->path_count - 1; index > 0; index--) {
		struct path *path = &profile->paths[index];

		path->values[METRIC_TOTAL] = path->values[METRIC_NET] +=
			path->values[METRIC_EXCLUSIVE];
		if (path->parent)
			profile->paths[path->parent].values[METRIC_NET] += path->values[METRIC_NET];
	}
	if (result == 0) {
		profile->metrics = METRICS_BASIC;
		request->windows++;
		result = request->take(profile, request->context, error);
	}
	profile_free(profile);
	return result;
}
