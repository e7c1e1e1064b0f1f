/* SPDX-License-Identifier: MIT */
/* Finds calls that do not end, and the threads that they wait for. */
#include "explain/findings/finder.h"
#include "explain/tail/tail.h"

/* A call that was open before an attach of one second is just under a second old. */
#define HUNG_NANOS_MIN (900 * NANOS_PER_MILLI)
#define LOOP_SYSCALLS 10

/* A chain from an earlier window says nothing of the call that is open now. */
static const struct stuck_chain *chain_of(const struct notes *notes)
{
	const struct call *call = notes->open.calls;

	return notes->stuck.count && notes->stuck.unix_nanos - call->start_unix_nanos >=
					     call->duration_nanos / 10 * 9
		       ? &notes->stuck
		       : NULL;
}

static void describe_chain(struct caption *text, const struct stuck_chain *chain)
{
	bool is_deadlock = stuck_is_deadlock(chain);

	caption_append(text, " ", "Thread %u", chain->threads[0].tid);
	for (size_t index = 1; index < chain->count; index++) {
		const struct stuck_thread *holder = &chain->threads[index];
		bool is_last = index + 1 == chain->count;

		caption_append(text, "", "%s waits for a mutex that thread %u holds",
			       index > 1 ? ", which" : "", holder->tid);
		if (holder->path && !(is_last && is_deadlock))
			caption_append(text, "", " in %s", words_spell(holder->path).text);
		if (is_last && !is_deadlock && holder->syscall[0])
			caption_append(text, "", ", blocked in %s", holder->syscall);
	}
	caption_append(text, "", "%s.", is_deadlock ? ": a deadlock" : "");
}

/* A hang is an innermost open call that is far older than its path's other calls, and not a loop.
 */
static bool is_hung(const struct profile *profile, uint32_t index, const struct call *call,
		    const char **syscall)
{
	const struct path *path = &profile->paths[index];

	if (call->duration_nanos < HUNG_NANOS_MIN ||
	    call->duration_nanos < 2 * path->values[METRIC_MAX])
		return false;
	profile_for_each_child(child, profile, index) {
		const struct path *inner = &profile->paths[child];
		const struct notes *notes = inner->notes;

		if (inner->kind == PATH_SYSCALL && inner->values[METRIC_OPEN] > 0 && !**syscall)
			*syscall = inner->name;
		if ((inner->kind == PATH_WAIT && inner->values[METRIC_OPEN] > 0) ||
		    (inner->values[METRIC_COUNT] >
			     (inner->kind == PATH_SYSCALL ? LOOP_SYSCALLS : 0) &&
		     path->values[METRIC_COUNT] == 0) ||
		    (notes && notes->open.count &&
		     2 * notes->open.calls[0].duration_nanos > call->duration_nanos))
			return false;
	}
	return !tail_is_wait_for_work(profile, *syscall) &&
	       (path->values[METRIC_COUNT] > 0 ||
		path_value(path, METRIC_VOLUNTARY_SWITCHES) <= LOOP_SYSCALLS);
}

void hangs_find(struct finder *finder, uint32_t index)
{
	const struct notes *notes = finder->profile->paths[index].notes;
	const struct stuck_chain *chain = notes && notes->open.count ? chain_of(notes) : NULL;
	const char *syscall = chain ? chain->threads[0].syscall : "";
	bool is_deadlock = chain && stuck_is_deadlock(chain);
	const struct call *call;
	struct finding finding;

	if (!notes || !notes->open.count)
		return;
	call = notes->open.calls;
	if (!is_deadlock && !is_hung(finder->profile, index, call, &syscall))
		return;
	finding = finder_start(finder, index, is_deadlock ? "deadlock" : "hang",
			       call->duration_nanos);
	finding.share = 1;
	caption_append(&finding.text, " ", "a call has been open for %s%s%s (%s).",
		       quantity_time(call->duration_nanos).text, syscall[0] ? ", in " : "", syscall,
		       caption_of_call(call).text);
	if (chain && chain->count > 1) {
		describe_chain(&finding.text, chain);
		finding.culprit =
			(struct culprit){ .pid = call->pid, .tid = chain->threads[1].tid };
	}
	finder_rank(&finder->hangs_and_queues, EACH_KIND_MAX, &finding);
}
