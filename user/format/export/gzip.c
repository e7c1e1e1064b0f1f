/* SPDX-License-Identifier: MIT */
#include "format/export/gzip.h"

#define WITH_GZIP_HEADER 16
#define MEMORY_LEVEL 8

int gzip_start(struct gzip *gzip, FILE *out, struct error *error)
{
	*gzip = (struct gzip){ .out = out };
	if (deflateInit2(&gzip->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
			 MAX_WBITS + WITH_GZIP_HEADER, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return error_no_memory(error);
	return 0;
}

static void drain(struct gzip *gzip, int flush)
{
	unsigned char chunk[16384];

	do {
		gzip->stream.next_out = chunk;
		gzip->stream.avail_out = sizeof(chunk);
		deflate(&gzip->stream, flush);
		fwrite(chunk, 1, sizeof(chunk) - gzip->stream.avail_out, gzip->out);
	} while (gzip->stream.avail_out == 0);
	gzip->stream.next_out = NULL;
}

void gzip_write(struct gzip *gzip, const void *bytes, size_t length)
{
	gzip->stream.next_in = bytes;
	gzip->stream.avail_in = (uInt)length;
	drain(gzip, Z_NO_FLUSH);
}

void gzip_finish(struct gzip *gzip)
{
	drain(gzip, Z_FINISH);
	deflateEnd(&gzip->stream);
}
