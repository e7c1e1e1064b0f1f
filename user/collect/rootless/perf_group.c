/* SPDX-License-Identifier: MIT */
#include "collect/rootless/perf_group.h"

#include "collect/rootless/perf_samples.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A thread may start while the list is being read, before its parent has events to pass on. */
#define LISTINGS 2

static bool can_open(const struct perf_event_attr *attributes)
{
	int descriptor = perf_open(attributes, 0, -1);

	return descriptor >= 0 && close(descriptor) == 0;
}

bool perf_plan_add(struct perf_plan *plan, const struct perf_counter *counter,
		   uint64_t sample_nanos)
{
	struct perf_event_attr attributes = perf_rings_attributes();

	attributes.type = counter->type;
	attributes.config = counter->config;
	attributes.sample_period = counter->period ? counter->period : sample_nanos;
	if (counter->watch & WATCHES_WITH_SAMPLES)
		perf_samples_ask(&attributes);
	if (counter->watch == WATCH_FAULTS)
		attributes.sample_type |= PERF_SAMPLE_ADDR;
	attributes.exclude_kernel = false;
	attributes.exclude_kernel = !can_open(&attributes);
	if (!can_open(&attributes))
		return false;
	plan->counters[plan->count] = counter;
	plan->attributes[plan->count++] = attributes;
	return true;
}

struct opening {
	struct perf_group *group;
	const struct perf_plan *plan;
	bool passes_to_children;
	SORTED_TABLE(uint64_t) tids;
	struct error *error;
};

/* A thread that has exited meanwhile is no failure. */
static int open_on_each_cpu(const struct opening *opening, struct perf_event_attr attributes,
			    const struct perf_counter *counter, pid_t tid)
{
	const struct perf_rings *rings = opening->plan->rings;

	attributes.inherit = true;
	attributes.inherit_thread = !opening->passes_to_children;
	for (const struct perf_ring *ring = rings->rings; ring < rings->rings + rings->count;
	     ring++) {
		int descriptor = perf_open(&attributes, tid, ring->cpu);
		struct perf_source *source = NULL;
		uint64_t id;

		if (descriptor < 0)
			return errno == ESRCH
				       ? 0
				       : error_from_errno(opening->error,
							  "open a perf event on thread %d", tid);
		if (ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) != 0 ||
		    ioctl(descriptor, PERF_EVENT_IOC_ID, &id) != 0)
			error_format_errno(opening->error, "set up a perf event on thread %d", tid);
		else
			source = sorted_table_at(&opening->group->sources, id, opening->error);
		if (!source) {
			close(descriptor);
			return -1;
		}
		*source = (struct perf_source){ id, descriptor, tid, counter };
	}
	return 0;
}

static int open_on_thread(struct opening *opening, pid_t tid)
{
	const struct perf_plan *plan = opening->plan;
	struct perf_event_attr tracking = perf_rings_attributes();

	if (tid <= 0 || sorted_table_find(&opening->tids, (uint64_t)tid))
		return 0;
	tracking.context_switch = plan->with_switches;
	tracking.task = tracking.comm = tracking.comm_exec = true;
	if (!sorted_table_at(&opening->tids, (uint64_t)tid, opening->error) ||
	    open_on_each_cpu(opening, tracking, NULL, tid))
		return -1;
	for (size_t index = 0; index < plan->count; index++)
		if (open_on_each_cpu(opening, plan->attributes[index], plan->counters[index], tid))
			return -1;
	return 0;
}

struct perf_group *perf_group_open(const struct perf_plan *plan, pid_t pid, bool passes_to_children,
				   struct error *error)
{
	struct opening opening = {
		calloc(1, sizeof(struct perf_group)), plan, passes_to_children, { 0 }, error
	};
	int result = opening.group ? 0 : error_no_memory(error);
	const struct dirent *entry;
	char path[32];
	DIR *threads;

	if (result)
		return NULL;
	opening.group->holders = 1;
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	threads = opendir(path);
	if (!threads)
		result = error_from_errno(error, "list the threads of process %d", pid);
	for (int listing = 0; threads && listing < LISTINGS; listing++) {
		rewinddir(threads);
		while (result == 0 && (entry = readdir(threads)))
			result = open_on_thread(&opening, (pid_t)strtol(entry->d_name, NULL, 10));
	}
	if (threads)
		closedir(threads);
	free(opening.tids.items);
	if (result == 0)
		return opening.group;
	perf_group_drop(opening.group);
	return NULL;
}

void perf_group_drop(struct perf_group *group)
{
	if (!group || --group->holders)
		return;
	for (size_t index = 0; index < group->sources.count; index++)
		close(group->sources.items[index].descriptor);
	free(group->sources.items);
	free(group);
}
