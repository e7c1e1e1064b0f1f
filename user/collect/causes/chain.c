/* SPDX-License-Identifier: MIT */
#include "collect/causes/chain.h"

#include "collect/counters/syscall_names.h"

/* Past either limit, the blame goes to the thread that the search has reached. */
#define LINKS_MAX 64
#define STEPS_MAX 20000

#define NESTING_MAX (WAKER_FRAMES + 1 + LONG_CALLS)

struct search {
	const struct sched_history *history;
	struct accumulator *accumulator;
	struct blame_list *list;
	struct culprit culprit; /* the thread that the search has reached */
	int links, steps;
	struct error *error;
};

/* Goes back in time through one thread's spans. */
struct rewinder {
	const struct track *calls;
	size_t unseen; /* how many long calls ended before the moment reached */
	size_t depth;
	struct {
		uint32_t path;
		int64_t start;
	} open[NESTING_MAX];
};

static int64_t later(int64_t first, int64_t second)
{
	return first > second ? first : second;
}

static int add(struct search *search, uint32_t path, enum activity activity, uint32_t syscall,
	       int64_t nanos)
{
	struct blame blame = { .activity = activity,
			       .culprit = search->culprit,
			       .nanos = (double)nanos };

	search->steps++;
	syscall_name(syscall, blame.syscall);
	if (accumulator_spell(search->accumulator, path, &blame.path, search->error))
		return -1;
	return blame_add(search->list, &blame, search->error);
}

static void push(struct rewinder *rewinder, uint32_t path, int64_t start)
{
	if (rewinder->depth == NESTING_MAX)
		return;
	rewinder->open[rewinder->depth].path = path;
	rewinder->open[rewinder->depth++].start = start;
}

static void start_rewinder(struct rewinder *rewinder, const struct sched_history *history,
			   const struct waker *waker)
{
	rewinder->calls = sched_history_track(history, waker->tid, TRACK_LONG_CALLS);
	rewinder->unseen = track_ended_by(rewinder->calls, waker->nanos);
	rewinder->depth = 0;
	push(rewinder, waker->paths[WAKER_FRAMES], INT64_MIN);
	for (int level = WAKER_FRAMES - 1; level >= 0; level--)
		push(rewinder, waker->paths[level], waker->starts[level]);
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
		push(rewinder, call->path, call->start);
		rewinder->unseen--;
	}
}

static int blame_running(struct search *search, struct rewinder *rewinder, int64_t from, int64_t to)
{
	while (to > from) {
		int64_t since = later(from, rewind_to(rewinder, to));

		if (add(search, rewinder->open[rewinder->depth - 1].path, ACTIVITY_RUNNING, 0,
			to - since))
			return -1;
		to = since;
	}
	return 0;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than LINKS_MAX */
static int follow_wait(struct search *search, const struct interval *wait, int64_t from,
		       int64_t to);

static int blame_absence(struct search *search, const struct interval *absence, int64_t from,
			 int64_t to)
{
	if (absence->blocked && absence->waker.kind == WAKER_WATCHED && search->links < LINKS_MAX &&
	    search->steps < STEPS_MAX)
		return follow_wait(search, absence, from, to);
	if (absence->blocked)
		return add(search, absence->path, ACTIVITY_BLOCKED, absence->syscall, to - from);
	return add(search, absence->path, ACTIVITY_RUN_QUEUE, 0, to - from);
}

static int follow_waker(struct search *search, const struct waker *waker, int64_t from, int64_t to)
{
	const struct track *absences =
		sched_history_track(search->history, waker->tid, TRACK_ABSENCES);
	size_t next = track_ended_by(absences, to);
	const struct culprit culprit = { .pid = waker->pid, .tid = waker->tid };
	struct rewinder rewinder;

	search->culprit = culprit;
	start_rewinder(&rewinder, search->history, waker);
	from = later(from, absences->forgotten_until);
	if (next < absences->count)
		next++;
	for (; next > 0 && to > from; next--) {
		const struct interval *absence = track_at(absences, next - 1);
		int64_t start = later(absence->start, from);

		if (absence->end <= from)
			break;
		if (start >= to)
			continue;
		if (blame_running(search, &rewinder, absence->end, to) ||
		    blame_absence(search, absence, start, absence->end < to ? absence->end : to))
			return -1;
		search->culprit = culprit;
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

/* Blames the waker itself, with no look at its history. */
static int add_waker(struct search *search, const struct waker *waker, int64_t nanos)
{
	struct blame blame = { .culprit = { .pid = waker->pid, .tid = waker->tid },
			       .nanos = (double)nanos };
	int result = 0;

	search->culprit = blame.culprit;
	if (waker->kind == WAKER_WATCHED)
		return add(search, waker->paths[0], ACTIVITY_RUNNING, 0, nanos);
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
	if (!wait->blocked)
		from = later(from, wait->waker.nanos);
	if (!wait->blocked || wait->waker.kind != WAKER_WATCHED)
		return add_waker(&search, &wait->waker, wait->end - from);
	return follow_wait(&search, wait, from, wait->end);
}
