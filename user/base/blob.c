/* SPDX-License-Identifier: MIT */
#include "base/blob.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_BYTES 4096

static int too_large(struct error *error)
{
	return error_set(error, "out of memory, or over %lu MiB; ask for fewer windows or paths",
			 BLOB_BYTES_MAX >> 20);
}

struct blob *blob_new(size_t size, struct error *error)
{
	struct blob *blob = size <= BLOB_BYTES_MAX ? malloc(sizeof(*blob) + size) : NULL;

	if (blob)
		*blob = (struct blob){ .references = 1, .size = size };
	else
		too_large(error);
	return blob;
}

/* Relaxed order is enough, because the caller already owns a reference. */
struct blob *blob_hold(struct blob *blob)
{
	if (blob)
		__atomic_add_fetch(&blob->references, 1, __ATOMIC_RELAXED);
	return blob;
}

/* Pairs with the same operation in other threads, so that all their reads come before the free. */
void blob_drop(struct blob *blob)
{
	if (blob && __atomic_sub_fetch(&blob->references, 1, __ATOMIC_ACQ_REL) == 0)
		free(blob);
}

static bool resize(struct blob_builder *builder, size_t capacity)
{
	struct blob *moved = realloc(builder->blob, sizeof(*moved) + capacity);

	if (!moved)
		return false;
	if (!builder->blob)
		*moved = (struct blob){ .references = 1 };
	builder->blob = moved;
	builder->capacity = capacity;
	return true;
}

void blob_add(struct blob_builder *builder, const void *bytes, size_t size)
{
	size_t wanted = (builder->blob ? builder->blob->size : 0) + size;

	if (!builder->failed && (!builder->blob || wanted > builder->capacity))
		builder->failed = !resize(builder, 2 * wanted + FIRST_BYTES);
	builder->failed |= wanted > BLOB_BYTES_MAX;
	if (builder->failed)
		return;
	memcpy(builder->blob->bytes + builder->blob->size, bytes, size);
	builder->blob->size = wanted;
}

static ssize_t write_to(void *builder, const char *bytes, size_t size)
{
	blob_add(builder, bytes, size);
	return (ssize_t)size;
}

FILE *blob_stream(struct blob_builder *builder, struct error *error)
{
	builder->stream = fopencookie(builder, "w", (cookie_io_functions_t){ .write = write_to });
	if (!builder->stream)
		(void)error_no_memory(error);
	return builder->stream;
}

struct blob *blob_finish(struct blob_builder *builder, int result, struct error *error)
{
	struct blob *blob;

	if (builder->stream)
		fclose(builder->stream);
	builder->failed |= !resize(builder, builder->blob ? builder->blob->size : 0);
	if (result == 0 && builder->failed)
		result = too_large(error);
	blob = builder->blob;
	*builder = (struct blob_builder){ 0 };
	if (result == 0)
		return blob;
	free(blob);
	return NULL;
}
