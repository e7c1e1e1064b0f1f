/* SPDX-License-Identifier: MIT */
#include "profile/call_list.h"

#include "base/array.h"
#include "profile/loss.h"

/*
 * A call that is both recorded and among the slowest has its times worked out twice, a moment
 * apart. Two records within these tolerances are the same call.
 */
#define SAME_START_NANOS 50000
#define SAME_DURATION_SHARE 1000

static int add(struct call_list *list, struct listed_call item, struct error *error)
{
	if (array_reserve(list->items, list->capacity, list->count + 1, error))
		return -1;
	list->items[list->count++] = item;
	return 0;
}

static bool call_is_same(const struct call *first, const struct call *second)
{
	return first->tid == second->tid && first->pid == second->pid &&
	       llabs(first->start_unix_nanos - second->start_unix_nanos) < SAME_START_NANOS &&
	       llabs(first->duration_nanos - second->duration_nanos) <=
		       second->duration_nanos / SAME_DURATION_SHARE + 1;
}

bool call_is_recorded(const struct notes *notes, const struct call *call)
{
	for (size_t index = 0; index < notes->slow_count; index++)
		if (call_is_same(&((struct slow_call *)notes->slow_calls[index])->call, call))
			return true;
	return false;
}

static int add_path(struct call_list *list, const struct notes *notes, uint32_t path,
		    unsigned int kinds, struct error *error)
{
	for (size_t index = 0; (kinds & CALLS_RECORDED) && index < notes->slow_count; index++) {
		const struct slow_call *slow = notes->slow_calls[index];

		if (add(list, (struct listed_call){ &slow->call, slow, path, false }, error))
			return -1;
	}
	for (size_t index = 0; (kinds & CALLS_SLOWEST) && index < notes->slowest.count; index++) {
		const struct call *call = &notes->slowest.calls[index];

		if (!((kinds & CALLS_RECORDED) && call_is_recorded(notes, call)) &&
		    add(list, (struct listed_call){ call, NULL, path, false }, error))
			return -1;
	}
	for (size_t index = 0; (kinds & CALLS_OPEN) && index < notes->open.count; index++)
		if (add(list, (struct listed_call){ &notes->open.calls[index], NULL, path, true },
			error))
			return -1;
	return 0;
}

static int compare_calls(const void *first, const void *second)
{
	const struct listed_call *left = first, *right = second;

	if (left->call->duration_nanos != right->call->duration_nanos)
		return left->call->duration_nanos > right->call->duration_nanos ? -1 : 1;
	if (left->path != right->path)
		return left->path < right->path ? -1 : 1;
	return (left->call->start_unix_nanos > right->call->start_unix_nanos) -
	       (left->call->start_unix_nanos < right->call->start_unix_nanos);
}

int call_list_build(struct call_list *list, const struct profile *profile, unsigned int kinds,
		    struct error *error)
{
	*list = (struct call_list){ 0 };
	for (uint32_t index = 1; index < profile->path_count; index++)
		if (profile->paths[index].notes && !profile->paths[index].hidden &&
		    add_path(list, profile->paths[index].notes, index, kinds, error))
			return -1;
	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare_calls);
	return 0;
}

static int compare_starts(const void *first, const void *second)
{
	const struct call *left = ((const struct listed_call *)first)->call;
	const struct call *right = ((const struct listed_call *)second)->call;

	if (left->pid != right->pid || left->tid != right->tid)
		return left->pid < right->pid || (left->pid == right->pid && left->tid < right->tid)
			       ? -1
			       : 1;
	return (left->start_unix_nanos > right->start_unix_nanos) -
	       (left->start_unix_nanos < right->start_unix_nanos);
}

/*
 * Tests the inner call's midpoint, because the two start times were converted at different moments.
 */
static bool is_inside(const struct listed_call *inner, const struct listed_call *outer)
{
	quantity middle = inner->call->start_unix_nanos + (quantity)inner->call->duration_nanos / 2;

	return inner->call->tid == outer->call->tid && inner->call->pid == outer->call->pid &&
	       words_count(inner->slow->path) > words_count(outer->slow->path) &&
	       middle >= outer->call->start_unix_nanos &&
	       middle - outer->call->start_unix_nanos <= outer->call->duration_nanos;
}

void call_list_keep_outermost(struct call_list *list, const struct profile *profile)
{
	struct listed_call *outer = NULL;
	size_t kept = 0;

	if (!list->count)
		return;
	qsort(list->items, list->count, sizeof(*list->items), compare_starts);
	for (size_t next = 0; next < list->count; next++) {
		struct listed_call item = list->items[next];
		bool nests = item.slow && profile->paths[item.path].kind != PATH_RECORD;

		if (nests && outer && is_inside(&item, outer))
			continue;
		if (nests && outer && is_inside(outer, &item)) {
			*outer = item;
			continue;
		}
		list->items[kept++] = item;
		outer = nests ? &list->items[kept - 1] : outer;
	}
	list->count = kept;
	qsort(list->items, list->count, sizeof(*list->items), compare_calls);
}

static size_t count_steps(const struct profile *profile)
{
	size_t steps = 0;

	for (size_t index = 1; index < profile->path_count; index++) {
		const struct notes *notes = profile->paths[index].notes;

		for (size_t item = 0; notes && item < notes->slow_count; item++)
			steps += 4 + ((struct slow_call *)notes->slow_calls[item])->step_count;
	}
	return steps;
}

/* The most calls that each path can have, if all of them together are to be at most `most`. */
static size_t fair_share(const size_t *counts, size_t path_count, size_t most)
{
	size_t low = 0, high = most;

	while (low < high) {
		size_t middle = high - (high - low) / 2, sum = 0;

		for (size_t path = 0; path < path_count; path++)
			sum += counts[path] < middle ? counts[path] : middle;
		if (sum <= most)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

int call_list_limit(struct call_list *list, const struct profile *profile, size_t most,
		    struct error *error)
{
	size_t *counts, share, spare = most, kept = 0;

	if (list->count <= most)
		return 0;
	counts = calloc(profile->path_count, sizeof(*counts));
	if (!counts)
		return error_no_memory(error);
	for (size_t index = 0; index < list->count; index++)
		counts[list->items[index].path]++;
	share = fair_share(counts, profile->path_count, most);
	for (size_t path = 0; path < profile->path_count; path++) {
		counts[path] = counts[path] < share ? counts[path] : share;
		spare -= counts[path];
	}
	for (size_t index = 0; index < list->count; index++) {
		size_t *room =
			counts[list->items[index].path] ? &counts[list->items[index].path] : &spare;

		if (*room) {
			--*room;
			list->items[kept++] = list->items[index];
		}
	}
	list->count = kept;
	free(counts);
	return 0;
}

/* The list must be of the profile's recorded calls. Returns the number dropped. */
static size_t keep_only(struct profile *profile, struct call_list *list)
{
	size_t dropped = 0;

	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare_starts);
	for (size_t index = 0; index < list->count; index++)
		((struct slow_call *)list->items[index].slow)->references++;
	for (size_t index = 1; index < profile->path_count; index++) {
		struct notes *notes = profile->paths[index].notes;

		for (; notes && notes->slow_count; dropped++)
			slow_call_drop(notes->slow_calls[--notes->slow_count]);
	}
	for (size_t index = 0; index < list->count; index++) {
		struct notes *notes = profile->paths[list->items[index].path].notes;

		notes->slow_calls[notes->slow_count++] =
			(struct slow_call *)list->items[index].slow;
	}
	return dropped - list->count;
}

int call_list_trim(struct profile *profile, size_t steps_max, struct error *error)
{
	int result = 0;

	while (result == 0 && count_steps(profile) > steps_max) {
		struct call_list list;

		result = call_list_build(&list, profile, CALLS_RECORDED, error) ||
			 call_list_limit(&list, profile, list.count / 2, error) ||
			 profile_add_loss(profile, loss_name(LOSS_SLOW_CALLS),
					  keep_only(profile, &list), error);
		free(list.items);
	}
	return result ? -1 : 0;
}
