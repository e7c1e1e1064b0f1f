/* SPDX-License-Identifier: MIT */
#include "format/read/input.h"

#include "base/array.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define CHUNK_BYTES 65536

struct input_source {
	gzFile file; /* zlib passes plain files through */
	bool file_ended;
	bool is_utf16;
	iconv_t converter;
	char raw[CHUNK_BYTES];
	size_t raw_length;
	char *buffer;
	size_t capacity;
};

static int read_raw(struct input *input, struct error *error)
{
	struct input_source *source = input->source;
	int wanted = (int)(sizeof(source->raw) - source->raw_length);
	int got = gzread(source->file, source->raw + source->raw_length, (unsigned int)wanted);
	int status;

	gzerror(source->file, &status);
	if (status == Z_ERRNO)
		return error_from_errno(error, "read it");
	if (got < 0)
		return error_set(error, "the gzip data is damaged; copy the file again");
	source->raw_length += (size_t)got;
	source->file_ended = got < wanted;
	input->cut = status == Z_BUF_ERROR;
	return 0;
}

static void drop_raw(struct input_source *source, size_t length)
{
	source->raw_length -= length;
	memmove(source->raw, source->raw + length, source->raw_length);
}

/* Both formats start with an ASCII character, so a NUL beside it gives away UTF-16. */
static int sniff_encoding(struct input_source *source, struct error *error)
{
	const unsigned char *start = (const unsigned char *)source->raw;
	const char *encoding = NULL;

	if (source->raw_length >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0)
		drop_raw(source, 3);
	else if (source->raw_length < 2)
		return 0;
	else if (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0)
		encoding = "UTF-16";
	else if (!start[0] != !start[1])
		encoding = start[0] ? "UTF-16LE" : "UTF-16BE";
	if (!encoding)
		return 0;
	source->converter = iconv_open("UTF-8", encoding);
	source->is_utf16 = (long)source->converter != -1;
	return source->is_utf16
		       ? 0
		       : error_set(error,
				   "this C library cannot read UTF-16; save the file as UTF-8");
}

int input_open(struct input *input, int descriptor, struct error *error)
{
	*input = (struct input){ .text = "",
				 .line = 1,
				 .source = calloc(1, sizeof(*input->source)) };
	if (input->source)
		input->source->file = gzdopen(descriptor, "r");
	if (!input->source || !input->source->file) {
		close(descriptor);
		input_close(input);
		return error_no_memory(error);
	}
	if (read_raw(input, error) == 0 && sniff_encoding(input->source, error) == 0)
		return 0;
	input_close(input);
	return -1;
}

void input_close(struct input *input)
{
	struct input_source *source = input->source;

	if (!source)
		return;
	if (source->file)
		gzclose(source->file);
	if (source->is_utf16)
		iconv_close(source->converter);
	free(source->buffer);
	free(source);
	input->source = NULL;
}

static int decode_raw(struct input *input, struct error *error)
{
	struct input_source *source = input->source;
	char *from = source->raw, *to = source->buffer + input->length;
	size_t from_left = source->raw_length, to_left = source->capacity - input->length;

	if (!source->is_utf16) {
		to = mempcpy(to, from, from_left);
		from_left = 0;
	} else if (iconv(source->converter, &from, &from_left, &to, &to_left) == (size_t)-1 &&
		   errno == EILSEQ) {
		return error_set(
			error,
			"this is neither UTF-8 nor UTF-16 text; give a file that spanbpf wrote as JSON");
	}
	input->length = (size_t)(to - source->buffer);
	drop_raw(source, source->raw_length - from_left);
	input->ended = source->file_ended;
	input->cut |= input->ended && from_left;
	return 0;
}

int input_want(struct input *input, size_t length, struct error *error)
{
	struct input_source *source = input->source;

	while (input->length < length && !input->ended) {
		if (input->length > INPUT_ITEM_BYTES_MAX)
			return error_set(
				error, "line %zu: one item is over %lu MiB; this is not a profile",
				input->line, INPUT_ITEM_BYTES_MAX >> 20);
		if (input->length)
			memmove(source->buffer, input->text, input->length);
		if (array_reserve(source->buffer, source->capacity,
				  input->length + 2UL * CHUNK_BYTES, error))
			return -1;
		input->text = source->buffer;
		if (decode_raw(input, error) || (!source->file_ended && read_raw(input, error)))
			return -1;
	}
	return 0;
}

size_t input_count_lines(const char *text, size_t length)
{
	const char *end = text + length;
	size_t lines = 0;

	for (; (text = memchr(text, '\n', (size_t)(end - text))); text++)
		lines++;
	return lines;
}

void input_consume(struct input *input, size_t length)
{
	input->line += input_count_lines(input->text, length);
	input->text += length;
	input->length -= length;
}

/* Also a BOM, which joining files leaves in the middle, and the NULs that a crash leaves. */
int input_skip_blanks(struct input *input, struct error *error)
{
	for (;;) {
		if (input_want(input, 3, error))
			return -1;
		if (input->length >= 3 && memcmp(input->text, "\xef\xbb\xbf", 3) == 0)
			input_consume(input, 3);
		else if (input->length && strchr(" \t\r\n\x1a", input->text[0]))
			input_consume(input, 1);
		else
			return 0;
	}
}
