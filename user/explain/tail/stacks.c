/* SPDX-License-Identifier: MIT */
#include "explain/tail/stacks.h"

#include "base/array.h"
#include "base/key_table.h"

#include <spanbpf/key.h>

/* A line goes on into the largest callee, if that has this share of all the samples. */
#define SHARE_MIN 0.35
#define DEPTH_MAX 64
#define USUAL_SHOWN 3
#define SHOWN_MAX 6

struct choice {
	const char *name;
	double nanos;
};

int stacks_add(struct stacks *stacks, const struct blame *sample, struct error *error)
{
	if (array_reserve(stacks->items, stacks->capacity, stacks->count + 1, error))
		return -1;
	stacks->items[stacks->count++] = (struct stack_cursor){ .sample = sample };
	stacks->nanos += sample->nanos;
	return 0;
}

/* Finds the `next` that most of the samples on the line have, and keeps only those on it. */
static int choose(struct stacks *stacks, double least_nanos, struct choice *best,
		  struct error *error)
{
	KEYED_ARRAY(double) sums = { 0 };

	*best = (struct choice){ .nanos = least_nanos };
	for (size_t index = 0; index < stacks->count; index++) {
		const struct stack_cursor *each = &stacks->items[index];
		double *sum;

		if (!each->is_on_line || !each->next)
			continue;
		sum = keyed_array_at(&sums, name_hash(each->next, strlen(each->next)), error);
		if (!sum) {
			keyed_array_release(&sums);
			return -1;
		}
		*sum += each->sample->nanos;
		if (*sum > best->nanos)
			*best = (struct choice){ each->next, *sum };
	}
	keyed_array_release(&sums);
	for (size_t index = 0; best->name && index < stacks->count; index++)
		stacks->items[index].is_on_line &=
			stacks->items[index].next &&
			strcmp(stacks->items[index].next, best->name) == 0;
	return 0;
}

static int follow_spans(struct stacks *stacks, struct stack_line *line, struct error *error)
{
	struct words *path = NULL;
	struct choice best;
	int result;

	for (size_t index = 0; index < stacks->count; index++) {
		stacks->items[index].is_on_line = true;
		stacks->items[index].next = words_first(stacks->items[index].sample->path);
	}
	while ((result = choose(stacks, SHARE_MIN * stacks->nanos, &best, error)) == 0 &&
	       best.name &&
	       (result = words_append(&path, best.name, strlen(best.name), error)) == 0)
		for (struct stack_cursor *each = stacks->items;
		     each < stacks->items + stacks->count; each++)
			each->next = each->is_on_line ? words_next(each->sample->path, each->next)
						      : NULL;
	line->span = words_spell(path);
	line->span_depth = words_count(path);
	words_drop(path);
	return result;
}

/* How many of the line's functions most of its samples say that ordinary calls run too. */
static size_t count_usual(const struct stacks *stacks, size_t depth)
{
	for (; depth; depth--) {
		double balance = 0;

		for (const struct stack_cursor *each = stacks->items;
		     each < stacks->items + stacks->count; each++)
			if (each->is_on_line)
				balance += each->sample->usual_functions >= depth
						   ? each->sample->nanos
						   : -each->sample->nanos;
		if (balance > 0)
			break;
	}
	return depth;
}

static void spell_functions(struct stack_line *line, const char *const *names, size_t depth,
			    size_t usual)
{
	size_t first = usual < depth ? usual : depth > USUAL_SHOWN ? depth - USUAL_SHOWN : 0;

	line->is_unusual = usual < depth;
	for (size_t level = first; level < depth; level++) {
		bool is_shown = level < first + SHOWN_MAX / 2 || level + SHOWN_MAX / 2 >= depth;

		if (is_shown)
			caption_append(&line->functions, " > ", "%.80s", names[level]);
		else if (level == first + SHOWN_MAX / 2)
			caption_append(&line->functions, " > ", "...");
	}
}

/* Only the samples in the line's innermost span, and not in one below it, have its functions. */
static int follow_functions(struct stacks *stacks, struct stack_line *line, struct error *error)
{
	const char *names[DEPTH_MAX];
	struct choice best;
	size_t depth = 0;

	for (struct stack_cursor *each = stacks->items; each < stacks->items + stacks->count;
	     each++)
		each->next = each->next ? NULL : words_first(each->sample->functions);
	while (depth < DEPTH_MAX) {
		if (choose(stacks, SHARE_MIN * stacks->nanos, &best, error))
			return -1;
		if (!best.name)
			break;
		names[depth++] = best.name;
		for (struct stack_cursor *each = stacks->items;
		     each < stacks->items + stacks->count; each++)
			each->next = each->is_on_line
					     ? words_next(each->sample->functions, each->next)
					     : NULL;
	}
	spell_functions(line, names, depth, count_usual(stacks, depth));
	return 0;
}

int stacks_take_line(struct stacks *stacks, struct stack_line *line, struct error *error)
{
	struct choice best;
	size_t kept = 0;

	*line = (struct stack_line){ .syscall = "" };
	if (!stacks->count)
		return 0;
	if (follow_spans(stacks, line, error) || follow_functions(stacks, line, error))
		return -1;
	for (struct stack_cursor *each = stacks->items; each < stacks->items + stacks->count;
	     each++)
		each->next = each->sample->syscall[0] ? each->sample->syscall : NULL;
	if (choose(stacks, SHARE_MIN * stacks->nanos, &best, error))
		return -1;
	line->syscall = best.name ? best.name : "";
	for (size_t index = 0; index < stacks->count; index++) {
		if (stacks->items[index].is_on_line)
			line->nanos += stacks->items[index].sample->nanos;
		else
			stacks->items[kept++] = stacks->items[index];
	}
	stacks->count = kept;
	return 0;
}
