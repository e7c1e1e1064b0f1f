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

struct input_decoder {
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
	struct input_decoder *decoder = input->decoder;
	int wanted = (int)(sizeof(decoder->raw) - decoder->raw_length);
	int got = gzread(decoder->file, decoder->raw + decoder->raw_length, (unsigned int)wanted);
	int status;

	gzerror(decoder->file, &status);
	if (status == Z_ERRNO)
		return error_from_errno(error, "read it");
	if (got < 0)
		return error_set(error, "the gzip data is damaged; copy the file again");
	decoder->raw_length += (size_t)got;
	decoder->file_ended = got < wanted;
	input->cut = status == Z_BUF_ERROR;
	return 0;
}

static void drop_raw(struct input_decoder *decoder, size_t length)
{
	decoder->raw_length -= length;
	memmove(decoder->raw, decoder->raw + length, decoder->raw_length);
}

/* Both formats start with an ASCII character, so a NUL beside it gives away UTF-16. */
static int sniff_encoding(struct input_decoder *decoder, struct error *error)
{
	const unsigned char *start = (const unsigned char *)decoder->raw;
	const char *encoding = NULL;

	if (decoder->raw_length >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0)
		drop_raw(decoder, 3);
	else if (decoder->raw_length < 2)
		return 0;
	else if (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0)
		encoding = "UTF-16";
	else if (!start[0] != !start[1])
		encoding = start[0] ? "UTF-16LE" : "UTF-16BE";
	if (!encoding)
		return 0;
	decoder->converter = iconv_open("UTF-8", encoding);
	decoder->is_utf16 = (long)decoder->converter != -1;
	return decoder->is_utf16
		       ? 0
		       : error_set(error,
				   "this C library cannot read UTF-16; save the file as UTF-8");
}

int input_open(struct input *input, int descriptor, struct error *error)
{
	*input = (struct input){ .text = "",
				 .line = 1,
				 .decoder = calloc(1, sizeof(*input->decoder)) };
	if (input->decoder)
		input->decoder->file = gzdopen(descriptor, "r");
	if (!input->decoder || !input->decoder->file) {
		close(descriptor);
		input_close(input);
		return error_no_memory(error);
	}
	if (read_raw(input, error) == 0 && sniff_encoding(input->decoder, error) == 0)
		return 0;
	input_close(input);
	return -1;
}

void input_close(struct input *input)
{
	struct input_decoder *decoder = input->decoder;

	if (!decoder)
		return;
	if (decoder->file)
		gzclose(decoder->file);
	if (decoder->is_utf16)
		iconv_close(decoder->converter);
	free(decoder->buffer);
	free(decoder);
	input->decoder = NULL;
}

static int decode_raw(struct input *input, struct error *error)
{
	struct input_decoder *decoder = input->decoder;
	char *from = decoder->raw, *to = decoder->buffer + input->length;
	size_t from_left = decoder->raw_length, to_left = decoder->capacity - input->length;

	if (!decoder->is_utf16) {
		to = mempcpy(to, from, from_left);
		from_left = 0;
	} else if (iconv(decoder->converter, &from, &from_left, &to, &to_left) == (size_t)-1 &&
		   errno == EILSEQ) {
		return error_set(
			error,
			"this is neither UTF-8 nor UTF-16 text; give a file that spanbpf wrote as JSON");
	}
	input->length = (size_t)(to - decoder->buffer);
	drop_raw(decoder, decoder->raw_length - from_left);
	input->ended = decoder->file_ended;
	input->cut |= input->ended && from_left;
	return 0;
}

int input_want(struct input *input, size_t length, struct error *error)
{
	struct input_decoder *decoder = input->decoder;

	while (input->length < length && !input->ended) {
		if (input->length > INPUT_ITEM_BYTES_MAX)
			return error_set(
				error, "line %zu: one item is over %lu MiB; this is not a profile",
				input->line, INPUT_ITEM_BYTES_MAX >> 20);
		if (input->length)
			memmove(decoder->buffer, input->text, input->length);
		if (array_reserve(decoder->buffer, decoder->capacity,
				  input->length + 2UL * CHUNK_BYTES, error))
			return -1;
		input->text = decoder->buffer;
		if (decode_raw(input, error) || (!decoder->file_ended && read_raw(input, error)))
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
