/* SPDX-License-Identifier: MIT */
/* Compresses onto a stream. */
#ifndef SPANBPF_FORMAT_EXPORT_GZIP_H
#define SPANBPF_FORMAT_EXPORT_GZIP_H

#include "base/error.h"

#include <stdio.h>

#define ZLIB_CONST
#include <zlib.h>

struct gzip {
	z_stream stream;
	FILE *out;
};

int gzip_start(struct gzip *gzip, FILE *out, struct error *error);
void gzip_write(struct gzip *gzip, const void *bytes, size_t length);
/* Also frees it. */
void gzip_finish(struct gzip *gzip);

#endif
