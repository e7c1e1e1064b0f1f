/* SPDX-License-Identifier: MIT */
/* Finds calls that do not end, and the threads that they wait for. */
#include "explain/finder.h"
#include "profile/lookup.h"

#define HUNG_NANOS_MIN NANOS_PER_SECOND
#define LOOP_SYSCALLS 10
#define HOLDERS_MAX 8

/* Finds the innermost open call of a thread. Returns its path, or 0. */
static uint32_t find_open_call(const struct profile *profile, uint32_t pid, uint32_t tid,
			       const struct call **call)
{
	for (uint32_t index = (uint32_t)profile->path_count - 1; index > 0; index--) {
		const struct notes *notes = profile->paths[index].notes;

		for (size_t item = 0; notes && item < notes->open.count; item++) {
			*call = &notes->open.calls[item];
			if ((*call)->tid == tid && (*call)->pid == pid)
				return index;
		}
	}
	return 0;
}

/* Follows the owners of mutexes, until one waits for none or the chain closes. */
static void describe_holders(struct caption *text, const struct profile *profile,
			     const struct call *call)
{
	uint32_t seen[HOLDERS_MAX] = { call->tid };

	if (!call->holder_tid)
		return;
	for (size_t count = 1; count < HOLDERS_MAX && call->holder_tid; count++) {
		uint32_t path, holder = call->holder_tid;

		caption_append(text, "", "%s waits for a mutex that thread %u holds",
			       count == 1 ? " It" : ", which", holder);
		for (size_t index = 0; index < count; index++) {
			if (seen[index] == holder) {
				caption_append(text, "", ": a deadlock.");
				return;
			}
		}
		seen[count] = holder;
		path = find_open_call(profile, call->pid, holder, &call);
		if (!path)
			break;
		caption_append(text, "", " in %s", lookup_title(profile, path).text);
	}
	caption_append(text, "", ".");
}

/*
 * A hang is an innermost open call that is far older than its path's other calls, and not a loop.
 */
void hangs_find(struct finder *finder, uint32_t index)
{
	const struct profile *profile = finder->profile;
	const struct path *path = &profile->paths[index];
	const struct call *call =
		path->notes && path->notes->open.count ? path->notes->open.calls : NULL;
	const char *syscall = NULL;
	struct finding finding;

	if (!call || call->duration_nanos < HUNG_NANOS_MIN ||
	    call->duration_nanos < 2 * path->values[METRIC_MAX])
		return;
	profile_for_each_child(child, profile, index) {
		const struct path *inner = &profile->paths[child];
		const struct notes *notes = inner->notes;

		if (inner->kind == PATH_SYSCALL && inner->values[METRIC_OPEN] > 0)
			syscall = inner->name;
		if ((inner->kind == PATH_WAIT && inner->values[METRIC_OPEN] > 0) ||
		    (inner->values[METRIC_COUNT] >
			     (inner->kind == PATH_SYSCALL ? LOOP_SYSCALLS : 0) &&
		     path->values[METRIC_COUNT] == 0) ||
		    (notes && notes->open.count &&
		     2 * notes->open.calls[0].duration_nanos > call->duration_nanos))
			return;
	}
	finding = (struct finding){ call->duration_nanos, { "" } };
	caption_append(&finding.text, "", "%s: a call has been open for %s%s%s (%s).",
		       lookup_title(profile, index).text, quantity_time(call->duration_nanos).text,
		       syscall ? ", in " : "", syscall ? syscall : "", caption_of_call(call).text);
	describe_holders(&finding.text, profile, call);
	finder_rank(&finder->others, EACH_KIND_MAX, &finding);
}
