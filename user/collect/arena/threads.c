/* SPDX-License-Identifier: MIT */
#include "collect/arena/threads.h"

#include "base/array.h"

#include <stdio.h>
#include <stdlib.h>

struct thread_record {
	uint64_t owners;
	/* The thread's name when it was first seen, or empty if it had exited by then. */
	char name[PROCESS_THREAD_NAME_BYTES];
};

struct naming {
	struct thread_list *list;
	struct key_table by_tid; /* to a shard's index plus 1 */
};

static void note_name(const struct thread_facts *thread, void *context)
{
	struct naming *naming = context;
	size_t cursor = 0;
	uint32_t number;

	while ((number = key_table_next(&naming->by_tid, thread->own_tid, &cursor)))
		snprintf(naming->list->records[number - 1].name,
			 sizeof(naming->list->records[0].name), "%s", thread->name);
}

static bool is_new(const struct thread_list *list, const struct capture *capture, size_t shard)
{
	return !capture->thread_paths[shard] ||
	       capture->shards[shard].owners != list->records[shard].owners;
}

static int name_new_threads(struct thread_list *list, const struct process_handle *process,
			    const struct capture *capture, struct error *error)
{
	struct naming naming = { .list = list };
	int result = 0;

	for (size_t shard = 0; result == 0 && shard < capture->shard_count; shard++) {
		if (!is_new(list, capture, shard))
			continue;
		list->records[shard].name[0] = '\0';
		result = key_table_add(&naming.by_tid, capture->shards[shard].tid,
				       (uint32_t)shard + 1, error);
	}
	if (naming.by_tid.count)
		process_visit_threads(process, note_name, &naming);
	key_table_release(&naming.by_tid);
	return result;
}

uint32_t thread_path_named(struct accumulator *accumulator, uint32_t tid, const char *name,
			   struct error *error)
{
	char label[64];
	int length =
		snprintf(label, sizeof(label), "[thread %u%s%s]", tid, name[0] ? " " : "", name);

	return accumulator_child(accumulator, 0, label, (size_t)length, PATH_SPAN, error);
}

uint32_t thread_path_of(struct accumulator *accumulator, uint32_t tid, struct error *error)
{
	uint32_t path = key_table_find(accumulator_thread_paths(accumulator), tid);
	char name[PROCESS_THREAD_NAME_BYTES];

	if (path)
		return path;
	process_thread_name((pid_t)tid, name);
	path = thread_path_named(accumulator, tid, name, error);
	return path && key_table_add(accumulator_thread_paths(accumulator), tid, path, error) == 0
		       ? path
		       : 0;
}

int thread_list_apply(struct thread_list *list, const struct process_handle *process,
		      struct capture *capture, bool baseline, struct accumulator *accumulator,
		      struct error *error)
{
	if (array_reserve(list->records, list->capacity, capture->shard_count, error) ||
	    name_new_threads(list, process, capture, error))
		return -1;
	for (size_t shard = 0; shard < capture->shard_count; shard++) {
		struct thread_record *record = &list->records[shard];
		uint64_t arrivals = capture->shards[shard].owners - record->owners;

		if (!is_new(list, capture, shard))
			continue;
		capture->thread_paths[shard] = thread_path_named(
			accumulator, capture->shards[shard].tid, record->name, error);
		if (!capture->thread_paths[shard] ||
		    (!baseline && arrivals > 1 &&
		     accumulator_lose(accumulator, LOSS_MIXED_THREADS, arrivals - 1, error)))
			return -1;
		record->owners = capture->shards[shard].owners;
	}
	return 0;
}

void thread_list_release(struct thread_list *list)
{
	free(list->records);
	*list = (struct thread_list){ 0 };
}
