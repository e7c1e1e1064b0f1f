/* SPDX-License-Identifier: MIT */
#include "profile/slice_notes.h"

#include "base/array.h"
#include "profile/call_list.h"

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

static int add_blame(struct slice_notes *notes, struct slice_blame blame, struct error *error)
{
	if (array_reserve(notes->blames, notes->blame_capacity, notes->blame_count + 1, error))
		return -1;
	words_hold(blame.text);
	notes->blames[notes->blame_count++] = blame;
	return 0;
}

static int add_call(struct slice_notes *notes, uint32_t path, const struct call *call,
		    struct error *error)
{
	if (array_reserve(notes->calls, notes->call_capacity, notes->call_count + 1, error))
		return -1;
	notes->calls[notes->call_count++] = (struct slice_call){ path, 0, *call };
	return 0;
}

static int add_path(struct slice_notes *notes, uint32_t path, const struct notes *from,
		    size_t ranks, struct error *error)
{
	int result = 0;

	for (size_t index = 0; result == 0 && index < from->blocked_by.count; index++) {
		struct blame_text text = blame_spell(&from->blocked_by.items[index]);
		struct slice_blame blame = { path, NULL, from->blocked_by.items[index].nanos };

		result = words_append(&blame.text, text.text, strlen(text.text), error) ||
			 add_blame(notes, blame, error);
		words_drop(blame.text);
	}
	for (size_t index = 0; result == 0 && index < from->slow_count; index++)
		result = add_call(notes, path, &((struct slow_call *)from->slow_calls[index])->call,
				  error);
	for (size_t rank = 0; result == 0 && rank < from->slowest.count && rank < ranks; rank++)
		if (!call_is_recorded(from, &from->slowest.calls[rank]))
			result = add_call(notes, path, &from->slowest.calls[rank], error);
	return result;
}

int slice_notes_add(struct slice_notes *notes, const struct profile *window,
		    const uint32_t *sum_indexes, size_t calls_max, struct error *error)
{
	size_t with_calls = 0;

	for (size_t index = 1; index < window->path_count; index++)
		with_calls += window->paths[index].notes && (!sum_indexes || sum_indexes[index]);
	for (uint32_t index = 1; with_calls && index < window->path_count; index++) {
		uint32_t path = sum_indexes ? sum_indexes[index] : index;

		if (path && window->paths[index].notes &&
		    add_path(notes, path, window->paths[index].notes, calls_max / with_calls + 1,
			     error))
			return -1;
	}
	return 0;
}

int slice_notes_join(struct slice_notes *into, const struct slice_notes *from, struct error *error)
{
	for (size_t index = 0; index < from->blame_count; index++)
		if (add_blame(into, from->blames[index], error))
			return -1;
	for (size_t index = 0; index < from->call_count; index++)
		if (add_call(into, from->calls[index].path, &from->calls[index].call, error))
			return -1;
	return 0;
}

static int by_path_and_text(const void *first, const void *second)
{
	const struct slice_blame *left = first, *right = second;

	return left->path != right->path ? ORDER(left->path, right->path)
					 : ORDER(left->text->hash, right->text->hash);
}

static int by_nanos(const void *first, const void *second)
{
	return ORDER(((const struct slice_blame *)second)->nanos,
		     ((const struct slice_blame *)first)->nanos);
}

static void trim_blames(struct slice_notes *notes, size_t most)
{
	size_t kept = 1;

	qsort(notes->blames, notes->blame_count, sizeof(*notes->blames), by_path_and_text);
	for (struct slice_blame *blame = notes->blames + 1;
	     blame < notes->blames + notes->blame_count; blame++) {
		if (by_path_and_text(blame, &notes->blames[kept - 1]) != 0) {
			notes->blames[kept++] = *blame;
			continue;
		}
		notes->blames[kept - 1].nanos += blame->nanos;
		words_drop(blame->text);
	}
	qsort(notes->blames, kept, sizeof(*notes->blames), by_nanos);
	for (notes->blame_count = kept; notes->blame_count > most;)
		words_drop(notes->blames[--notes->blame_count].text);
}

static int by_path_and_duration(const void *first, const void *second)
{
	const struct slice_call *left = first, *right = second;

	return left->path != right->path
		       ? ORDER(left->path, right->path)
		       : ORDER(right->call.duration_nanos, left->call.duration_nanos);
}

static int by_rank_and_duration(const void *first, const void *second)
{
	const struct slice_call *left = first, *right = second;

	return left->rank != right->rank
		       ? ORDER(left->rank, right->rank)
		       : ORDER(right->call.duration_nanos, left->call.duration_nanos);
}

static void trim_calls(struct slice_notes *notes, size_t most)
{
	struct slice_call *calls = notes->calls;

	qsort(calls, notes->call_count, sizeof(*calls), by_path_and_duration);
	for (size_t index = 0; index < notes->call_count; index++)
		calls[index].rank = index && calls[index].path == calls[index - 1].path
					    ? calls[index - 1].rank + 1
					    : 0;
	qsort(calls, notes->call_count, sizeof(*calls), by_rank_and_duration);
	if (notes->call_count <= most)
		return;
	notes->call_count = most;
	calls = reallocarray(calls, most + 1, sizeof(*calls));
	if (calls) {
		notes->calls = calls;
		notes->call_capacity = most;
	}
}

void slice_notes_trim(struct slice_notes *notes, size_t blames_max, size_t calls_max)
{
	if (notes->blame_count)
		trim_blames(notes, blames_max);
	if (notes->call_count)
		trim_calls(notes, calls_max);
}

void slice_notes_release(struct slice_notes *notes)
{
	while (notes->blame_count)
		words_drop(notes->blames[--notes->blame_count].text);
	free(notes->blames);
	free(notes->calls);
	*notes = (struct slice_notes){ 0 };
}
