/* SPDX-License-Identifier: MIT */
#include "format/export/line_stacks.h"

#include "base/array.h"

#include <math.h>

static void find_end(struct line_stack *stack)
{
	stack->end = 1;
	for (size_t level = 0; level < stack->depth; level++)
		stack->end = fmin(stack->end, stack->frames[level].cursor.end);
}

int line_stack_start(struct line_stack *stack, const struct profile *profile, uint32_t path,
		     enum metric metric, struct error *error)
{
	const struct line_list *lines = lines_list(profile->paths[path].lines, LINES_OWN);

	if (array_reserve(stack->frames, stack->capacity, profile->paths[path].depth, error))
		return -1;
	for (stack->depth = 0; path; path = profile->paths[path].parent) {
		stack->frames[stack->depth++] =
			(struct stack_frame){ path, line_cursor_start(lines, metric) };
		lines = lines_list(profile->paths[path].lines, LINES_CALLS);
	}
	stack->start = 0;
	find_end(stack);
	return 0;
}

bool line_stack_advance(struct line_stack *stack)
{
	bool has_moved = false;

	for (size_t level = 0; level < stack->depth; level++)
		if (stack->frames[level].cursor.end <= stack->end)
			has_moved |= line_cursor_advance(&stack->frames[level].cursor);
	stack->start = stack->end;
	find_end(stack);
	return has_moved;
}

bool line_stack_is_only(const struct line_stack *stack)
{
	for (size_t level = 0; level < stack->depth; level++)
		if (stack->frames[level].cursor.list->count > 1)
			return false;
	return true;
}

struct file_line line_or_site(const struct line_cursor *cursor, const struct path *path)
{
	if (cursor->line.file)
		return (struct file_line){ cursor->line.file->text, cursor->line.number };
	return path->source ? (struct file_line){ path->source->file, path->source->line }
			    : (struct file_line){ 0 };
}

quantity part_between(quantity whole, double start, double end)
{
	return roundl(whole * end) - roundl(whole * start);
}
