/* SPDX-License-Identifier: MIT */
/*
 * A blob is a buffer that never changes once it is filled. It has an atomic reference count, so
 * threads can share it without a lock. Whoever makes a blob owns its first reference.
 */
#ifndef SPANBPF_BASE_BLOB_H
#define SPANBPF_BASE_BLOB_H

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

#define BLOB_BYTES_MAX (256UL << 20)

struct blob {
	size_t references, size;
	char bytes[];
};

/* Returns a blob whose bytes the caller must fill, or NULL on failure. */
struct blob *blob_new(size_t size, struct error *error);
/* These add and drop a reference, and both accept NULL. Dropping the last one frees the blob. */
struct blob *blob_hold(struct blob *blob);
void blob_drop(struct blob *blob);

/* Builds a blob piece by piece. Start with all zeros. blob_finish reports any failure to add. */
struct blob_builder {
	struct blob *blob;
	size_t capacity;
	bool failed;
	FILE *stream;
};

void blob_add(struct blob_builder *builder, const void *bytes, size_t size);
/* Returns a stream that appends to the builder, or NULL on failure. blob_finish closes it. */
FILE *blob_stream(struct blob_builder *builder, struct error *error);
/*
 * Returns the blob, and empties the builder. `result` is the status of the code that wrote the
 * bytes. If it is not 0, the bytes are discarded, `error` is left as that code set it, and NULL is
 * returned.
 */
struct blob *blob_finish(struct blob_builder *builder, int result, struct error *error);

#endif
