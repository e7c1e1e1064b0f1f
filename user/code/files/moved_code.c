/* SPDX-License-Identifier: MIT */
#include "code/files/moved_code.h"

#include <stddef.h>

#define NEIGHBOURS_MAX 16
/* A linker that aligns segments for huge pages leaves gaps between them. */
#define GAP_BYTES_MAX (4ULL << 20)

static bool is_same_file(const struct mapping *one, const struct mapping *other)
{
	return one->inode == other->inode && one->device == other->device;
}

/* Returns the mapping `step` places on, unless it is too far from the one before it. */
static const struct mapping *neighbour(const struct mapping_list *mappings, size_t index,
				       ptrdiff_t step)
{
	size_t at = index + (size_t)step, lower = step < 0 ? at : at - 1;

	return at < mappings->count &&
			       mappings->items[lower + 1].start - mappings->items[lower].end <=
				       GAP_BYTES_MAX
		       ? &mappings->items[at]
		       : NULL;
}

/* A file's data always comes after its code. */
static const struct mapping *find_data(const struct mapping_list *mappings, size_t index)
{
	const struct mapping *next = NULL;

	for (ptrdiff_t step = 1;
	     step <= NEIGHBOURS_MAX && (next = neighbour(mappings, index, step)); step++)
		if (next->inode && !next->shared)
			break;
	return next && next->inode && !next->shared && !is_same_file(next, &mappings->items[index])
		       ? next
		       : NULL;
}

/* Returns 0 if no part of the file is before the mapping. Its first segment may itself have been
 * moved. */
static uint64_t find_start(const struct mapping_list *mappings, size_t index,
			   const struct mapping *data)
{
	uint64_t start = data->offset ? mappings->items[index].start : 0;
	const struct mapping *before;

	for (ptrdiff_t step = -1;
	     step >= -NEIGHBOURS_MAX && (before = neighbour(mappings, index, step)); step--) {
		if (is_same_file(before, data) && !before->offset)
			start = before->start;
		else if (before->inode && !before->executable && !is_same_file(before, data))
			break;
	}
	return start;
}

struct code_mapping moved_code_trace(const struct mapping_list *mappings, size_t index)
{
	const struct mapping *mapping = &mappings->items[index];
	const struct mapping *data =
		mapping->executable &&
				(mapping->inode || mapping->name[0] != '[' ||
				 mapping->name[1] == 'a') /* not "[vdso]", but "[anon:name]" */
			? find_data(mappings, index)
			: NULL;
	uint64_t start = data ? find_start(mappings, index, data) : 0;
	struct mapping shown = *mapping;

	if (!start)
		return (struct code_mapping){ shown, mapping, false };
	shown.offset = mapping->start - start;
	shown.device = data->device;
	shown.inode = data->inode;
	shown.name = data->name;
	return (struct code_mapping){ shown, data, true };
}
