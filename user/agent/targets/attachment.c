/* SPDX-License-Identifier: MIT */
#include "agent/targets/attachment.h"

#include "base/now.h"
#include "parse/values.h"

#include <malloc.h>
#include <pthread.h>

#define SPARE_PATHS 4096
#define CLOCK_ERROR_NANOS_MAX (5 * NANOS_PER_SECOND)

static void *destroy(void *context)
{
	struct attachment *attachment = context;
	size_t *leaving = attachment->leaving;

	session_free(attachment->session);
	slow_rule_list_release(&attachment->options.slow);
	free(attachment->options.watched.items);
	json_decref(attachment->collect);
	free(attachment);
	malloc_trim(0);
	/* Release: pairs with attachments_have_left, after which the counter may be freed. */
	if (leaving)
		__atomic_sub_fetch(leaving, 1, __ATOMIC_RELEASE);
	return NULL;
}

struct attachment *attachment_new(json_t *collect, size_t *leaving, struct error *error)
{
	struct attachment *attachment = calloc(1, sizeof(*attachment));
	const json_t *slow = setting(collect, "slow"), *watched = setting(collect, "watched");
	bool why = setting_is_on(collect, "why");
	int result = 0;

	if (!attachment) {
		(void)error_no_memory(error);
		return NULL;
	}
	attachment->options = (struct session_options){
		.sched = setting_is_on(collect, "sched") || why || json_array_size(slow),
		.syscalls = setting_is_on(collect, "syscalls") || why,
		.faults = setting_is_on(collect, "faults"),
		.alloc = setting_is_on(collect, "alloc"),
		.counters = setting_is_on(collect, "counters"),
		.why = why,
		.sampled = !json_is_false(setting(collect, "timing")),
		.stack_hertz = setting_real(collect, "stacks"),
		.overhead_nanos = -1,
	};
	for (size_t index = 0; result == 0 && index < json_array_size(slow); index++)
		result = parse_slow(json_string_value(json_array_get(slow, index)),
				    &attachment->options.slow, error);
	for (size_t index = 0; result == 0 && index < json_array_size(watched); index++)
		result = parse_list(json_string_value(json_array_get(watched, index)),
				    &attachment->options.watched, error);
	attachment->collect = json_incref(collect);
	attachment->session = result ? NULL : session_new(&attachment->options, error);
	if (!attachment->session)
		return destroy(attachment);
	attachment->leaving = leaving;
	/* Loading BPF reads the whole of the kernel's BTF. */
	malloc_trim(0);
	return attachment;
}

void attachment_leave(struct attachment *attachment)
{
	pthread_t thread;

	if (!attachment)
		return;
	/* Relaxed: starting the thread orders it. */
	__atomic_add_fetch(attachment->leaving, 1, __ATOMIC_RELAXED);
	if (pthread_create(&thread, NULL, destroy, attachment) == 0)
		pthread_detach(thread);
	else
		destroy(attachment);
}

/* Acquire: pairs with the release in destroy. */
bool attachments_have_left(const size_t *leaving)
{
	return __atomic_load_n(leaving, __ATOMIC_ACQUIRE) == 0;
}

bool attachment_is_worn(struct attachment *attachment, const struct profile *window)
{
	int64_t end = window->window.start_unix_nanos + window->window.duration_nanos;

	if (attachment->first_paths <= 1)
		attachment->first_paths = window->path_count;
	return window->path_count > 2 * attachment->first_paths + SPARE_PATHS ||
	       llabs(clock_nanos(CLOCK_REALTIME) - end) > CLOCK_ERROR_NANOS_MAX;
}
