/* SPDX-License-Identifier: MIT */
#include "profile/calls.h"

#include "base/array.h"
#include "base/key_table.h"

#include <spanbpf/key.h>

#define STEPS_LEFT_ALONE 100
/*
 * In a call with more than STEPS_LEFT_ALONE steps, a step is kept apart only if it took more than 1
 * / ALONE_SHARE of the call.
 */
#define ALONE_SHARE 100

const char *const step_kind_names[STEP_KINDS] = { "span",    "wait",	"record",
						  "syscall", "blocked", "runQueue" };

const char *const own_list_names[OWN_LISTS] = { "blockedIn", "cpuTakenBy", "consumerIn" };

void call_rank(struct call_ranking *ranking, const struct call *call)
{
	size_t rank = ranking->count;

	for (; rank > 0 && ranking->calls[rank - 1].duration_nanos < call->duration_nanos; rank--)
		if (rank < CALLS_KEPT)
			ranking->calls[rank] = ranking->calls[rank - 1];
	if (rank < CALLS_KEPT)
		ranking->calls[rank] = *call;
	ranking->count += ranking->count < CALLS_KEPT;
}

struct slow_call *slow_call_new(struct error *error)
{
	struct slow_call *slow = calloc(1, sizeof(*slow));

	if (slow)
		slow->references = 1;
	else
		(void)error_no_memory(error);
	return slow;
}

void slow_call_drop(struct slow_call *slow)
{
	if (!slow || --slow->references)
		return;
	for (size_t index = 0; index < slow->step_count; index++)
		words_drop(slow->steps[index].path);
	blame_release(&slow->blocked_by);
	blame_release(&slow->cpu_taken_by);
	blame_release(&slow->ran);
	words_drop(slow->path);
	words_drop(slow->labels);
	free(slow->steps);
	free(slow);
}

int slow_call_add_step(struct slow_call *slow, const struct step *step, struct error *error)
{
	if (array_reserve(slow->steps, slow->step_capacity, slow->step_count + 1, error))
		return -1;
	slow->steps[slow->step_count++] = *step;
	words_hold(step->path);
	return 0;
}

/* When two steps start together, the one that encloses the other comes first. */
static int compare_steps(const void *first, const void *second)
{
	const struct step *left = first, *right = second;

	if (left->offset_nanos != right->offset_nanos)
		return left->offset_nanos < right->offset_nanos ? -1 : 1;
	if (left->kind != right->kind)
		return left->kind < right->kind ? -1 : 1;
	return (int)words_count(left->path) - (int)words_count(right->path);
}

static uint64_t key_of(const struct step *step)
{
	return path_key((step->path ? step->path->hash : 0) + 2UL * step->kind + step->held_up,
			name_hash(step->syscall, strlen(step->syscall)));
}

int slow_call_tidy(struct slow_call *slow, struct error *error)
{
	struct key_table joined = { 0 }; /* values are a kept step's index + 1 */
	struct step *fewer;
	size_t kept = 0;
	int result = 0;

	if (slow->step_count)
		qsort(slow->steps, slow->step_count, sizeof(*slow->steps), compare_steps);
	if (slow->step_count <= STEPS_LEFT_ALONE)
		return 0;
	for (size_t next = 0; next < slow->step_count; next++) {
		struct step step = slow->steps[next];
		bool alone = step.count == 1 &&
			     step.duration_nanos > slow->call.duration_nanos / ALONE_SHARE;
		uint32_t number = alone ? 0 : key_table_find(&joined, key_of(&step));

		if (number) {
			slow->steps[number - 1].duration_nanos += step.duration_nanos;
			slow->steps[number - 1].count += step.count;
			words_drop(step.path);
			continue;
		}
		slow->steps[kept++] = step;
		if (!alone && result == 0)
			result = key_table_add(&joined, key_of(&step), (uint32_t)kept, error);
	}
	key_table_release(&joined);
	slow->step_count = kept;
	fewer = reallocarray(slow->steps, kept + 1, sizeof(*fewer));
	if (fewer) {
		slow->steps = fewer;
		slow->step_capacity = kept;
	}
	return result;
}

struct notes *notes_make(struct notes **notes, struct error *error)
{
	if (!*notes)
		*notes = calloc(1, sizeof(**notes));
	if (!*notes)
		(void)error_no_memory(error);
	return *notes;
}

int notes_add_slow_call(struct notes **notes_address, struct slow_call *slow, struct error *error)
{
	struct notes *notes = notes_make(notes_address, error);

	if (!notes ||
	    array_reserve(notes->slow_calls, notes->slow_capacity, notes->slow_count + 1, error))
		return -1;
	notes->slow_calls[notes->slow_count++] = slow;
	slow->references++;
	return 0;
}

int notes_merge(struct notes **into, const struct notes *from, struct error *error)
{
	if (!from)
		return 0;
	if (!notes_make(into, error))
		return -1;
	for (size_t index = 0; index < from->slowest.count; index++)
		call_rank(&(*into)->slowest, &from->slowest.calls[index]);
	for (size_t index = 0; index < from->open.count; index++)
		call_rank(&(*into)->open, &from->open.calls[index]);
	for (size_t index = 0; index < from->slow_count; index++)
		if (notes_add_slow_call(into, from->slow_calls[index], error))
			return -1;
	for (int list = 0; list < OWN_LISTS; list++)
		if (blame_merge(&(*into)->own[list], &from->own[list], 1, error))
			return -1;
	if (stuck_merge(&(*into)->stuck, &from->stuck, error))
		return -1;
	return blame_merge(&(*into)->blocked_by, &from->blocked_by, 1, error);
}

static void divide(struct blame_list *list, double divisor)
{
	for (size_t index = 0; index < list->count; index++)
		list->items[index].nanos /= divisor;
}

void notes_divide(struct notes *notes, double divisor)
{
	divide(&notes->blocked_by, divisor);
	for (int list = 0; list < OWN_LISTS; list++)
		divide(&notes->own[list], divisor);
}

void notes_free(struct notes *notes)
{
	if (!notes)
		return;
	while (notes->slow_count)
		slow_call_drop(notes->slow_calls[--notes->slow_count]);
	blame_release(&notes->blocked_by);
	for (int list = 0; list < OWN_LISTS; list++)
		blame_release(&notes->own[list]);
	stuck_release(&notes->stuck);
	free(notes->slow_calls);
	free(notes);
}
