/* SPDX-License-Identifier: MIT */
/* The input is a saved file. What is read of it is merged, and written in one of the formats. */
#include "format/read/read.h"
#include "format/render/renderer.h"
#include "format/saved/packed.h"
#include "fuzz.h"

#include <spanbpf/key.h>

/* The window's own bytes choose the damage. */
static struct profile *read_damaged(struct blob *packed, struct error *error)
{
	uint64_t choice = key_mix(name_hash_of_kind(packed->bytes, packed->size, NAME_SPAN));

	packed->bytes[choice % packed->size] = (char)(choice >> 56);
	return packed_read(packed, error);
}

static int take(struct profile *window, void *context, struct error *error)
{
	struct blob *packed = packed_write(window, error);
	struct profile *unpacked = packed ? packed_read(packed, error) : NULL;
	struct profile *damaged = packed ? read_damaged(packed, error) : NULL;
	struct profile *reshaped = renderer_reshape(context, window, error);
	int result = reshaped ? renderer_add(context, reshaped, false, error) : -1;

	profile_free(reshaped == window ? NULL : reshaped);
	profile_free(unpacked);
	profile_free(damaged);
	blob_drop(packed);
	return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct renderer renderer = { .format = &formats[size % format_count],
				     .grouping = &(struct grouping){ 0 },
				     .selection = &(struct selection){ .metric = METRIC_NET },
				     .why = true,
				     .view = { .metric = METRIC_NET, .divisor = 1 } };
	struct read_request request = { .take = take,
					.context = &renderer,
					.folded_unit_nanos = 1 };
	FILE *out = fopen("/dev/null", "we");
	struct profile *sum = NULL;
	struct error error;

	if (!out || renderer_keep_sum(&renderer, &error))
		abort();
	if (read_windows(file_holding(data, size), &request, &error) == 0)
		sum = renderer_sum(&renderer, &error);
	if (sum)
		renderer_write(&renderer, out, sum, &error);
	renderer_release(&renderer);
	fclose(out);
	return 0;
}
