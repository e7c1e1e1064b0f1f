/* SPDX-License-Identifier: MIT */
#include "profile/blame.h"

#include "base/array.h"

#include <inttypes.h>
#include <spanbpf/key.h>
#include <stdio.h>
#include <stdlib.h>

/* An item with less time than this is only the rounding error of a subtraction, and is removed. */
#define NANOS_MIN 1e-6

const char *const activity_names[ACTIVITY_KINDS] = { "running", "runQueue", "blocked", "spinning" };

static bool is_same(const struct blame *first, const struct blame *second)
{
	return first->activity == second->activity && words_equal(first->path, second->path) &&
	       strcmp(first->syscall, second->syscall) == 0 &&
	       words_equal(first->after, second->after) &&
	       words_equal(first->functions, second->functions) &&
	       first->usual_functions == second->usual_functions &&
	       first->is_outsider == second->is_outsider &&
	       first->quota_nanos == second->quota_nanos &&
	       first->period_nanos == second->period_nanos;
}

static void move_into_order(struct blame_list *list, size_t index)
{
	struct blame moving = list->items[index];

	for (; index > 0 && list->items[index - 1].nanos < moving.nanos; index--)
		list->items[index] = list->items[index - 1];
	for (; index + 1 < list->count && list->items[index + 1].nanos > moving.nanos; index++)
		list->items[index] = list->items[index + 1];
	list->items[index] = moving;
}

static void drop_last(struct blame_list *list)
{
	words_drop(list->items[--list->count].path);
	words_drop(list->items[list->count].functions);
	words_drop(list->items[list->count].after);
}

static int add(struct blame_list *list, const struct blame *blame, struct error *error)
{
	struct culprit culprit = blame->culprit;
	size_t index = 0;

	if (culprit.nanos <= 0)
		culprit.nanos = blame->nanos;
	while (index < list->count && !is_same(&list->items[index], blame))
		index++;
	if (index < list->count) {
		list->items[index].nanos += blame->nanos;
	} else {
		if (array_reserve(list->items, list->capacity, index + 1, error))
			return -1;
		list->items[list->count++] = *blame;
		words_hold(blame->path);
		words_hold(blame->functions);
		words_hold(blame->after);
	}
	if (blame->culprit.pid && blame->nanos > 0 &&
	    culprit.nanos >= list->items[index].culprit.nanos)
		list->items[index].culprit = culprit;
	move_into_order(list, index);
	if (list->items[list->count - 1].nanos < NANOS_MIN)
		drop_last(list);
	return 0;
}

bool blame_is_other(const struct blame *blame)
{
	return !blame->is_outsider && words_count(blame->path) == 1 &&
	       strcmp(words_last(blame->path), NAME_OTHER) == 0;
}

int blame_add_other(struct blame_list *list, double nanos, struct error *error)
{
	struct blame other = { .activity = ACTIVITY_RUNNING, .nanos = nanos };
	int result;

	while (list->count >= BLAME_ITEMS_MAX) {
		other.nanos += list->items[list->count - 1].nanos;
		drop_last(list);
	}
	result = words_append(&other.path, NAME_OTHER, strlen(NAME_OTHER), error) ||
		 add(list, &other, error);
	words_drop(other.path);
	return result ? -1 : 0;
}

int blame_add(struct blame_list *list, const struct blame *blame, struct error *error)
{
	if (add(list, blame, error))
		return -1;
	return list->count > BLAME_ITEMS_MAX ? blame_add_other(list, 0, error) : 0;
}

double blame_sum(const struct blame_list *list)
{
	double nanos = 0;

	for (size_t index = 0; index < list->count; index++)
		nanos += list->items[index].nanos;
	return nanos;
}

int blame_merge(struct blame_list *into, const struct blame_list *from, double factor,
		struct error *error)
{
	for (size_t index = 0; index < from->count; index++) {
		struct blame blame = from->items[index];

		blame.nanos *= factor;
		if (blame_add(into, &blame, error))
			return -1;
	}
	return 0;
}

void blame_release(struct blame_list *list)
{
	while (list->count)
		drop_last(list);
	free(list->items);
	*list = (struct blame_list){ 0 };
}

struct blame_text blame_spell(const struct blame *blame)
{
	static const char *const doings[ACTIVITY_KINDS] = { "", " waiting for a CPU", " blocked",
							    " spinning" };
	struct blame_text result;

	if (blame->period_nanos) {
		snprintf(result.text, sizeof(result.text), "its cgroup's quota of %s in every %s",
			 quantity_time(blame->quota_nanos).text,
			 quantity_time(blame->period_nanos).text);
		return result;
	}
	snprintf(result.text, sizeof(result.text), "%s%s%s%s", blame->is_outsider ? "process " : "",
		 blame->path ? words_spell(blame->path).text : "[no span]",
		 blame->syscall[0] ? " in " : doings[blame->activity], blame->syscall);
	return result;
}

struct blame_text blame_spell_with_culprit(const struct blame *blame)
{
	const struct culprit *culprit = &blame->culprit;
	struct blame_text result = blame_spell(blame);
	size_t length = strlen(result.text);
	char thread[THREAD_NAME_BYTES + 32] = "", id[32] = "";

	if (blame->after)
		snprintf(result.text + length, sizeof(result.text) - length, " after %s",
			 words_spell(blame->after).text);
	length = strlen(result.text);
	if (!blame->is_outsider || culprit->tid != culprit->pid)
		snprintf(thread, sizeof(thread), ", thread %u%s%s", culprit->tid,
			 culprit->thread[0] ? " named " : "", culprit->thread);
	if (culprit->has_id)
		snprintf(id, sizeof(id), ", id %" PRIu64, culprit->id);
	if (culprit->pid)
		snprintf(result.text + length, sizeof(result.text) - length, " (PID %u%s%s)",
			 culprit->pid, thread, id);
	return result;
}
