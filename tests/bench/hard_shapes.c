/* SPDX-License-Identifier: MIT */
/*
 * For each line of input, prints the nanoseconds of one span in each of the shapes that cost most.
 */
#include <spanbpf.h>
#include <spanbpf/clock.h>
#include <spanbpf/key.h>
#include <stdio.h>

#define SPANS 100000
#define CHILDREN 1000

static struct spanbpf_site sites[CHILDREN];
static char names[CHILDREN][16];
static uint16_t in_turn[SPANS], at_random[SPANS];

/* What SPANBPF_SPAN expands to, for a site that is chosen at run time. */
static void visit_children(const uint16_t *order)
{
	for (int span = 0; span < SPANS; span++) {
		char mark;
		struct spanbpf_guard guard = { spanbpf_free_frame_(), (uintptr_t)&mark };

		SPANBPF_PUSH_(guard.frame, &sites[order[span]], guard.mark);
		spanbpf_pop_(&guard);
	}
}

static void children_in_turn(void)
{
	SPANBPF_FUNC();
	visit_children(in_turn);
}

static void children_at_random(void)
{
	SPANBPF_FUNC();
	visit_children(at_random);
}

static __attribute__((noinline)) void descend(int depth) /* NOLINT(misc-no-recursion) */
{
	SPANBPF_FUNC();
	if (depth > 1)
		descend(depth - 1);
}

static void deep(void)
{
	for (int span = 0; span < SPANS; span += 100)
		descend(100);
}

static void dynamic_names(void)
{
	for (int span = 0; span < SPANS; span++) {
		SPANBPF_SPAN_DYNAMIC(names[span % 8]);
	}
}

static void labels(void)
{
	for (int span = 0; span < SPANS; span++) {
		SPANBPF_LABEL("route", names[span % 8]);
	}
}

/* Not a span, but a suspension and a resumption with two spans open. */
static void fiber_switches(void)
{
	static struct spanbpf_fiber fiber;

	SPANBPF_RESUME(&fiber);
	SPANBPF_ENTER(outer, "request");
	SPANBPF_ENTER(inner, "read");
	for (int span = 0; span < SPANS; span++) {
		SPANBPF_SUSPEND(&fiber);
		SPANBPF_RESUME(&fiber);
	}
	SPANBPF_LEAVE(inner);
	SPANBPF_LEAVE(outer);
	SPANBPF_SUSPEND(&fiber);
}

int main(void)
{
	static void (*const shapes[])(void) = {
		children_in_turn, children_at_random, deep, dynamic_names, labels, fiber_switches
	};

	for (int child = 0; child < CHILDREN; child++) {
		snprintf(names[child], sizeof(names[child]), "/child/%d", child);
		sites[child].name = names[child];
	}
	for (int span = 0; span < SPANS; span++) {
		in_turn[span] = span % CHILDREN;
		at_random[span] = key_mix((uint64_t)span) % CHILDREN;
	}
	while (puts("ready") >= 0 && fflush(stdout) == 0 && getchar() != EOF) {
		for (size_t shape = 0; shape < sizeof(shapes) / sizeof(*shapes); shape++) {
			uint64_t start = span_clock_read(SPAN_CLOCK_MONOTONIC);

			shapes[shape]();
			printf("%f ",
			       (double)(span_clock_read(SPAN_CLOCK_MONOTONIC) - start) / SPANS);
		}
		putchar('\n');
	}
	return 0;
}
