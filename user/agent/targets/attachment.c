/* SPDX-License-Identifier: MIT */
#include "agent/targets/attachment.h"

#include "agent/config/probe_settings.h"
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
	probe_choice_release(&attachment->options.probes);
	settings_drop(attachment->settings);
	free(attachment);
	malloc_trim(0);
	/* Release: pairs with attachments_have_left, after which the counter may be freed. */
	if (leaving)
		__atomic_sub_fetch(leaving, 1, __ATOMIC_RELEASE);
	return NULL;
}

struct attachment *attachment_new(struct settings *settings, const struct collect_settings *collect,
				  bool no_bpf, uint64_t series, size_t *leaving,
				  struct error *error)
{
	struct attachment *attachment = calloc(1, sizeof(*attachment));
	struct dotted_key ignored;
	int result;

	if (!attachment) {
		(void)error_no_memory(error);
		return NULL;
	}
	attachment->options = (struct session_options){
		.no_bpf = no_bpf,
		.follow_forks = true,
		.series = series,
		.sched = collect->sched || collect->why || collect->slow.count,
		.syscalls = collect->syscalls || collect->why == WHY_FULL,
		.faults = collect->faults,
		.alloc = collect->alloc,
		.counters = collect->counters,
		.why = collect->why,
		.patch = collect->patch,
		.sampled = collect->sampled,
		.stack_hertz = collect->kernel_stacks && collect->stack_hertz <= 0
				       ? USUAL_HERTZ
				       : collect->stack_hertz,
		.kernel_stacks = collect->kernel_stacks,
		.no_inlines = collect->no_inlines,
		.watched = collect->watched,
		.overhead_nanos = -1,
	};
	result = probe_settings_choose(collect, &attachment->options.probes, &ignored, error);
	for (size_t index = 0; result == 0 && index < collect->slow.count; index++)
		result = parse_slow(collect->slow.items[index], &attachment->options.slow, error);
	attachment->settings = settings_hold(settings);
	attachment->session = result ? NULL : session_new(&attachment->options, error);
	if (!attachment->session)
		return destroy(attachment);
	attachment->leaving = leaving;
	/* libbpf has read all of the kernel's BTF and freed it, so that memory can go back. */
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
