/* SPDX-License-Identifier: MIT */
#include "collect/causes/chain.h"

#include "collect/counters/syscall_names.h"

#include <stdio.h>

/* Past either limit, the blame goes to the thread that the search has reached. */
#define LINKS_MAX 64
#define STEPS_MAX 20000

/* A wait is the same if the thread runs for less than this before it waits again. */
#define RETRY_NANOS 500000
#define RETRIES_MAX 256

#define NESTING_MAX (WAKER_FRAMES + 1 + LONG_CALLS)

struct search {
	const struct sched_history *history;
	struct accumulator *accumulator;
	struct blame_list *list;
	int links, steps;
	struct error *error;
};

/* Goes back in time through one thread's spans. */
struct rewinder {
	const struct waker *waker;
	const struct track *calls;
	size_t unseen; /* how many long calls ended before the moment reached */
	size_t depth;
	struct {
		uint32_t path;
		int64_t start;
		struct request_id request;
	} open[NESTING_MAX];
};

static int64_t later(int64_t first, int64_t second)
{
	return first > second ? first : second;
}

/* The innermost id among the spans that were open just before `moment`. */
static struct request_id request_at(const struct rewinder *rewinder, int64_t moment)
{
	for (size_t level = rewinder->depth; level-- > 0;)
		if (rewinder->open[level].request.since)
			return rewinder->open[level].request;
	return rewinder->waker->request.since < moment ? rewinder->waker->request
						       : (struct request_id){ 0 };
}

/* For --why: a session that is idle in a transaction holds the locks of its last statement. */
static uint32_t last_outermost(const struct search *search, const struct rewinder *rewinder)
{
	const struct profile *window = accumulator_window(search->accumulator);
	uint32_t path = rewinder->unseen && window->has_findings
				? track_at(rewinder->calls, rewinder->unseen - 1)->path
				: 0;

	return window->paths[path].depth == 1 && window->paths[path].kind == PATH_SPAN ? path : 0;
}

/* Blames the rewinder's thread, which has been rewound to the end of `doing`. */
static int add(struct search *search, const struct rewinder *rewinder, const struct interval *doing,
	       enum activity activity)
{
	const struct waker *waker = rewinder->waker;
	struct request_id request = request_at(rewinder, doing->end);
	struct blame blame = { .activity = activity,
			       .culprit = { .pid = waker->pid,
					    .tid = waker->tid,
					    .id = request.id,
					    .has_id = request.since != 0 },
			       .nanos = (double)(doing->end - doing->start) };

	search->steps++;
	syscall_name(activity == ACTIVITY_BLOCKED ? doing->syscall : 0, blame.syscall);
	if (!doing->path)
		snprintf(blame.culprit.thread, sizeof(blame.culprit.thread), "%.*s",
			 COMMAND_BYTES - 1, waker->command);
	if (accumulator_spell(search->accumulator, doing->path, &blame.path, search->error) ||
	    accumulator_spell(search->accumulator,
			      doing->path ? 0 : last_outermost(search, rewinder), &blame.after,
			      search->error))
		return -1;
	return blame_add(search->list, &blame, search->error);
}

static void push(struct rewinder *rewinder, uint32_t path, int64_t start, struct request_id request)
{
	if (rewinder->depth == NESTING_MAX)
		return;
	rewinder->open[rewinder->depth].path = path;
	rewinder->open[rewinder->depth].request = request;
	rewinder->open[rewinder->depth++].start = start;
}

static void start_rewinder(struct rewinder *rewinder, const struct sched_history *history,
			   const struct waker *waker)
{
	const struct request_id none = { 0 };

	rewinder->waker = waker;
	rewinder->calls = sched_history_track(history, waker->tid, TRACK_LONG_CALLS);
	rewinder->unseen = track_ended_by(rewinder->calls, waker->nanos);
	rewinder->depth = 0;
	push(rewinder, waker->paths[WAKER_FRAMES], INT64_MIN, none);
	for (int level = WAKER_FRAMES - 1; level >= 0; level--)
		push(rewinder, waker->paths[level], waker->starts[level], none);
}

/*
 * Rewinds until the top span is the innermost one just before `moment`. Returns since when it was.
 */
static int64_t rewind_to(struct rewinder *rewinder, int64_t moment)
{
	for (;;) {
		const struct interval *call =
			rewinder->unseen ? track_at(rewinder->calls, rewinder->unseen - 1) : NULL;

		while (rewinder->open[rewinder->depth - 1].start >= moment)
			rewinder->depth--;
		if (!call || call->end < moment)
			return later(rewinder->open[rewinder->depth - 1].start,
				     call ? call->end : INT64_MIN);
		push(rewinder, call->path, call->start, call->waker.request);
		rewinder->unseen--;
	}
}

static int blame_running(struct search *search, struct rewinder *rewinder, int64_t from, int64_t to)
{
	while (to > from) {
		struct interval running = { .start = later(from, rewind_to(rewinder, to)),
					    .end = to };

		running.path = rewinder->open[rewinder->depth - 1].path;
		if (add(search, rewinder, &running, ACTIVITY_RUNNING))
			return -1;
		to = running.start;
	}
	return 0;
}

/* A wait for a CPU may come between two tries. */
static bool may_be_try_of(const struct interval *wait, const struct interval *other)
{
	return wait->blocked && wait->syscall &&
	       (!other->blocked || (other->path == wait->path && other->syscall == wait->syscall));
}

struct interval chain_absence(const struct track *absences, size_t index, int64_t until)
{
	struct interval wait = *track_at(absences, index);

	for (size_t then = index + 1;
	     wait.waker.kind == WAKER_NONE && then < absences->count && then <= index + RETRIES_MAX;
	     then++) {
		const struct interval *next = track_at(absences, then);

		if (!may_be_try_of(&wait, next) || next->end > until ||
		    next->start - track_at(absences, then - 1)->end > RETRY_NANOS)
			break;
		if (next->blocked)
			wait.waker = next->waker;
	}
	return wait;
}

int64_t chain_first_try(const struct track *absences, const struct interval *wait)
{
	int64_t first = wait->start, reached = wait->start;

	for (size_t back = 1; back <= absences->count && back <= RETRIES_MAX; back++) {
		const struct interval *earlier = track_at(absences, absences->count - back);

		if (!may_be_try_of(wait, earlier) || reached - earlier->end > RETRY_NANOS ||
		    (earlier->blocked && earlier->waker.kind != WAKER_NONE))
			break;
		reached = earlier->start;
		first = earlier->blocked ? reached : first;
	}
	return first;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than LINKS_MAX */
static int follow_wait(struct search *search, const struct interval *wait, int64_t from,
		       int64_t to);

static int blame_absence(struct search *search, struct rewinder *rewinder,
			 const struct interval *absence, int64_t from, int64_t to)
{
	struct interval part = { from, to, absence->path, .syscall = absence->syscall };

	if (absence->blocked && absence->waker.kind == WAKER_WATCHED && search->links < LINKS_MAX &&
	    search->steps < STEPS_MAX)
		return follow_wait(search, absence, from, to);
	rewind_to(rewinder, to);
	return add(search, rewinder, &part,
		   absence->blocked ? ACTIVITY_BLOCKED : ACTIVITY_RUN_QUEUE);
}

static int follow_waker(struct search *search, const struct waker *waker, int64_t from, int64_t to)
{
	const struct track *absences =
		sched_history_track(search->history, waker->tid, TRACK_ABSENCES);
	size_t next = track_ended_by(absences, to);
	struct rewinder rewinder;

	start_rewinder(&rewinder, search->history, waker);
	from = later(from, absences->forgotten_until);
	if (next < absences->count)
		next++;
	for (; next > 0 && to > from; next--) {
		const struct interval whole = chain_absence(absences, next - 1, waker->nanos),
				      *absence = &whole;
		int64_t start = later(absence->start, from);

		if (absence->end <= from)
			break;
		if (start >= to)
			continue;
		if (blame_running(search, &rewinder, absence->end, to) ||
		    blame_absence(search, &rewinder, absence, start,
				  absence->end < to ? absence->end : to))
			return -1;
		to = start;
	}
	return blame_running(search, &rewinder, from, to);
}

/*
 * A thread that woke another waiter on the same futex held the lock until then. This also finds a
 * holder whose successor took the lock without waiting for it.
 */
static int follow_wait(struct search *search, const struct interval *wait, int64_t from, int64_t to)
{
	const struct futex_history *futex = sched_history_futex(search->history, wait->futex);
	const struct waker *holder = &wait->waker;
	int result = 0;

	search->links++;
	for (uint64_t back = 1; futex && result == 0 && back <= futex->count && back <= FUTEX_WAKES;
	     back++) {
		const struct waker *earlier = &futex->wakers[(futex->count - back) % FUTEX_WAKES];

		if (earlier->nanos <= from)
			break;
		if (earlier->nanos >= holder->nanos)
			continue;
		if (earlier->nanos < to) {
			result = follow_waker(search, holder, earlier->nanos, to);
			to = earlier->nanos;
		}
		holder = earlier;
	}
	result = result ? result : follow_waker(search, holder, from, to);
	search->links--;
	return result;
}
/* NOLINTEND(misc-no-recursion) */

/* A quota or an outsider has no history to look at. */
static int add_waker(struct search *search, const struct waker *waker, int64_t nanos)
{
	struct blame blame = { .culprit = { .pid = waker->pid, .tid = waker->tid },
			       .nanos = (double)nanos };
	int result = 0;

	if (waker->kind == WAKER_QUOTA) {
		blame.quota_nanos = waker->quota_nanos;
		blame.period_nanos = waker->period_nanos;
	} else {
		blame.is_outsider = true;
		result = words_append(&blame.path, waker->command,
				      strnlen(waker->command, COMMAND_BYTES), search->error);
	}
	result = result ? result : blame_add(search->list, &blame, search->error);
	words_drop(blame.path);
	return result;
}

int chain_blame(const struct sched_history *history, struct accumulator *accumulator,
		const struct interval *wait, int64_t from, struct blame_list *list,
		struct error *error)
{
	struct search search = {
		.history = history, .accumulator = accumulator, .list = list, .error = error
	};

	if (wait->waker.kind == WAKER_NONE || !wait->path ||
	    accumulator_window(accumulator)->paths[wait->path].kind == PATH_WAIT)
		return 0;
	from = later(from, wait->start);
	/* Who had the CPU before the last turn is not known. */
	if (!wait->blocked && wait->turn_start > from && from < wait->end) {
		if (blame_add_other(list, (double)(wait->turn_start - from), error))
			return -1;
		from = wait->turn_start;
	}
	if (wait->waker.kind != WAKER_WATCHED)
		return add_waker(&search, &wait->waker, wait->end - from);
	return wait->blocked ? follow_wait(&search, wait, from, wait->end)
			     : follow_waker(&search, &wait->waker, from, wait->end);
}
