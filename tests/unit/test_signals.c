/* SPDX-License-Identifier: MIT */
/*
 * A signal handler with spans can run between any two instructions of an enter or a leave, and its
 * spans can change the thread's state. These tests run such a handler at each instruction in turn.
 */
#include "code/patches/padding.h"
#include "moved_clock.h"
#include "runtime/calls/terms.h"
#include "runtime/memory/tree.h"
#include "runtime/state/node.h"
#include "stepper.h"

#include <sys/wait.h>

#define MILLI 2500000ULL /* in cycles */
#define CALL_CYCLES 1200
#define CALLS_BEFORE 40
#define CALLS_AFTER 100

/* What the stepped call would be, if no signal came. */
enum mode {
	IDLE,
	WAKING,
	EXACT,
	TIMED_SAMPLE,
	UNTIMED,
	UNTIMED_IN_TIMED
};

enum half {
	ENTER,
	LEAVE,
	NEITHER
};

struct subject {
	const char *name;
	void (*call)(void);
	bool is_counted;
};

struct scenario {
	void (*handler)(void);
	enum mode first, last;
	bool tries_shut;    /* also the instructions at which a handler's spans are lost */
	bool guesses_wrong; /* the runtime expects the handler where the stepped call comes */
	int repeats;
};

static struct trial {
	struct scenario scenario;
	const struct subject *subject;
	enum mode mode;
	enum half half;
} trial;

static volatile enum half stepped = NEITHER;
static volatile bool is_child;
static struct arena_node *request_node, *subject_node;
static uint64_t requests, calls;
static sigjmp_buf escape;

static void marked(void), is_brief(void);

static _Noreturn void fail_trial(const char *fault)
{
	fail_msg("%s, mode %d, half %d, step %d: %s", trial.subject->name, trial.mode, trial.half,
		 stepper.step, fault);
	abort();
}

ALWAYS_INLINE void begin_half(enum half half)
{
	if (stepped == half)
		stepper_begin();
}

ALWAYS_INLINE void end_half(enum half half)
{
	if (stepped != half)
		return;
	stepper_end();
	stepped = NEITHER;
}

static __attribute__((noinline)) void work(void)
{
	end_half(ENTER);
	subject_node = thread_top[-1].node;
	if (trial.scenario.handler == is_brief && stepper.has_handled &&
	    (strcmp(spanbpf_node_name(current_thread(), subject_node), "handler") == 0 ||
	     (trial.subject->call == marked && strcmp(thread_top[-1].site->name, "handler") == 0)))
		fail_trial("the frame is the handler's");
	calls += trial.subject->is_counted;
	clock_now += CALL_CYCLES;
	begin_half(LEAVE);
}

static __attribute__((noinline)) void request(void)
{
	SPANBPF_SPAN("request");
	request_node = thread_top[-1].node;
	requests++;
	calls++;
	/* The runtime thus knows the handler's path, and expects the subject after it. */
	if (requests == 1 && trial.mode > WAKING)
		is_brief();
	if (requests == 1 && trial.mode == WAKING)
		observer_attach(&observer, clock_now);
	for (int call = 0; trial.scenario.guesses_wrong && stepped == ENTER && call < 2; call++)
		is_brief();
	begin_half(ENTER);
	trial.subject->call();
	end_half(LEAVE);
}

/* The subjects: each way to make a span. */

static __attribute__((noinline)) void marked(void)
{
	SPANBPF_SPAN("subject");
	work();
}

static __attribute__((noinline)) void dynamic(void)
{
	SPANBPF_SPAN_DYNAMIC("subject");
	work();
}

static __attribute__((noinline)) void labelled(void)
{
	SPANBPF_LABEL("key", "value");
	work();
}

static struct spanbpf_fiber fiber;

static __attribute__((noinline)) void resumed(void)
{
	SPANBPF_RESUME(&fiber);
	work();
	SPANBPF_SUSPEND(&fiber);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
void __cyg_profile_func_enter(void *function, void *caller);
void __cyg_profile_func_exit(void *function, void *caller);
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

static __attribute__((noinline)) void hooked(void)
{
	__cyg_profile_func_enter(&trial, NULL);
	work();
	__cyg_profile_func_exit(&trial, NULL);
	SIGNAL_FENCE();
}

static __attribute__((noinline, patchable_function_entry(7, 5))) void patched(void)
{
	work();
}

static void patch(uintptr_t function)
{
	struct padding_patch made;

	assert_true(padding_make(&made, (uint8_t *)function - PADDING_BYTES, function,
				 spanbpf_runtime.detour_address));
	memcpy((char *)function - PADDING_BYTES, made.way, sizeof(made.way));
	memcpy((char *)made.entry, made.on, sizeof(made.on));
}

static const struct subject subjects[] = {
	{ "marked", marked, true },	 { "dynamic", dynamic, true },
	{ "hooked", hooked, true },	 { "patched", patched, true },
	{ "labelled", labelled, false }, { "resumed", resumed, false },
};

/* The handlers: each thing that a handler's spans can do to the thread. */

static void handle_for(uint64_t cycles)
{
	SPANBPF_SPAN("handler");
	calls++;
	clock_now += cycles;
}

static void is_brief(void)
{
	handle_for(CALL_CYCLES);
}

static void stalls(void)
{
	handle_for(MILLI);
}

static void follows_a_pause(void)
{
	clock_now += 30 * MILLI;
	is_brief();
}

static void follows_a_sibling(void)
{
	clock_now += 5 * MILLI;
	spanbpf_ring_own_doorbell();
	is_brief();
}

static void is_rung_inside(void)
{
	SPANBPF_SPAN("handler");
	calls++;
	spanbpf_ring_own_doorbell();
}

static void repeats_the_subject(void)
{
	stepped = NEITHER;
	if (trial.subject->is_counted)
		trial.subject->call();
}

static void moves_the_thread(void)
{
	current_thread()->arena.is_full = true;
	stop_fast_path(current_thread());
	is_brief();
}

static void moves_and_goes_on(void)
{
	moves_the_thread();
	for (int call = 0; call < CALLS_AFTER; call++)
		is_brief();
}

static void ends_the_lease(void)
{
	observer_lease()->deadline = 0;
	observer_ring();
	is_brief();
}

static void begins_the_lease(void)
{
	observer_attach(&observer, clock_now);
	is_brief();
}

/* To leave a running fiber that way would be a fault of the program. */
static void jumps_out(void)
{
	if (trial.subject->call != resumed)
		siglongjmp(escape, 1);
}

static void forks(void)
{
	int status;
	pid_t child = fork();

	is_child = child == 0;
	if (is_child)
		signal(SIGSEGV, SIG_DFL);
	else if (waitpid(child, &status, 0) != child || status != 0)
		fail_trial("the child has failed");
	is_brief();
}

/* The trials. */

static void prepare(void)
{
	clock_now += 100000 * MILLI;
	requests = calls = 0;
	if (trial.mode <= WAKING)
		return;
	observer_attach(&observer, clock_now);
	spanbpf_runtime.invitations[0].passes_to_children = true;
	observer_lease()->flags = trial.mode == EXACT ? 0 : LEASE_ALLOWS_SAMPLING;
	for (int call = 0; call < CALLS_BEFORE; call++)
		request();
	while (trial.mode != EXACT && !(subject_node->untimed && node_has_grant(subject_node) &&
					node_has_grant(request_node)))
		request();
	if (trial.mode == TIMED_SAMPLE)
		subject_node->untimed_limit = 0;
	if (trial.mode == UNTIMED_IN_TIMED)
		request_node->untimed_limit = 0;
}

/* Returns what is wrong with the profile, or NULL. */
static const char *judge(const struct profile *window, uint64_t elapsed)
{
	quantity seen = 0;

	for (const struct loss *loss = window->losses; loss < window->losses + window->loss_count;
	     loss++) {
		/* A handler may overwrite the frame of a span that an idle thread is pushing. */
		if (strcmp(loss->cause, "interrupted") != 0 &&
		    (strcmp(loss->cause, "unbalanced") != 0 || trial.mode != IDLE))
			return loss->cause;
		seen += loss->count;
	}
	for (size_t index = 1; index < window->path_count; index++) {
		const quantity *values = window->paths[index].values;

		seen += values[METRIC_COUNT];
		if (values[METRIC_OPEN])
			return "a call is left open";
		if (values[METRIC_TOTAL] > (quantity)elapsed)
			return "a path has more time than has passed";
	}
	if (trial.scenario.handler == ends_the_lease)
		return NULL;
	if (value_at(window, "request", METRIC_COUNT) != (int64_t)requests)
		return "the enclosing span has a wrong count";
	/* As a lease begins, one call may count as before it, or one label as a lost call. */
	if (llabs((int64_t)seen - (int64_t)calls) <= (trial.mode == IDLE))
		return NULL;
	return "the calls and the losses do not add up";
}

static void nothing(void)
{
}

/* The calls that a jump leaves are losses. They end when the enclosing scope is entered again. */
ALWAYS_INLINE void recover(void)
{
	const struct subject *subject = trial.subject;
	const struct profile *window;

	stepped = NEITHER;
	trial.subject = &(struct subject){ .call = nothing };
	request();
	trial.subject = subject;
	window = observer_window(&observer, clock_now);
	for (size_t index = 1; index < window->path_count; index++)
		if (window->paths[index].values[METRIC_OPEN])
			fail_trial("a call is left open");
	requests = calls = 0;
}

static void make_stepped_request(void)
{
	stepped = trial.half;
	if (sigsetjmp(escape, true) == 0)
		request();
	else
		recover();
	stepped = NEITHER;
}

static void run_trial(void)
{
	const char *fault;
	uint64_t start;

	stepper.has_handled = false;
	prepare();
	start = clock_now - requests * CALL_CYCLES;
	make_stepped_request();
	if (trial.mode == IDLE && !stepper.has_handled)
		return;
	for (int call = 0; call < CALLS_AFTER; call++)
		request();
	if (is_child)
		_exit(!current_thread()->active ||
		      current_thread()->identity.tid != (uint32_t)getpid());
	/* An estimate of untimed calls can be somewhat above the truth. */
	fault = judge(observer_window(&observer, clock_now), 2 * (clock_now - start));
	observer_detach(&observer);
	if (fault)
		fail_trial(fault);
}

static bool is_worth_trying(void)
{
	return trial.scenario.tries_shut || trial.mode == IDLE || thread_top[-1].node;
}

static void try_every_step(void)
{
	int handled = 0;

	stepper.lists = is_worth_trying;
	stepper.step_count = 0;
	run_trial();
	stepper.lists = NULL;
	stepper.handler = trial.scenario.handler;
	stepper.repeats = trial.scenario.repeats;
	for (stepper.step = 0; stepper.step < stepper.step_count; stepper.step++) {
		run_trial();
		handled += stepper.has_handled;
	}
	/* Some instructions run only on some calls. */
	if (handled < 10)
		fail_trial("too few of the steps were reached");
}

static void try_scenario(struct scenario scenario)
{
	for (size_t index = 0; index < sizeof(subjects) / sizeof(*subjects); index++) {
		const struct subject *subject = &subjects[index];

		for (enum mode mode = scenario.first;
		     mode <= scenario.last && (mode <= EXACT || subject->is_counted); mode++) {
			for (enum half half = ENTER; half < NEITHER; half++) {
				trial = (struct trial){ scenario, subject, mode, half };
				try_every_step();
			}
		}
	}
}

#define TRY(function, from, to, ...)    \
	try_scenario((struct scenario){ \
		.handler = (function), .first = (from), .last = (to), __VA_ARGS__ })

TEST(a_handler_is_counted_or_is_a_counted_loss)
{
	TRY(is_brief, WAKING, UNTIMED, .tries_shut = true);
	TRY(is_rung_inside, EXACT, EXACT);
}

TEST(a_handler_may_change_a_guess_that_is_being_corrected)
{
	TRY(is_brief, EXACT, EXACT, .guesses_wrong = true);
}

TEST(handlers_may_come_an_instruction_apart)
{
	TRY(is_brief, EXACT, UNTIMED, .repeats = 4);
}

TEST(a_handler_may_call_the_function_that_it_interrupted)
{
	TRY(repeats_the_subject, EXACT, UNTIMED);
}

TEST(a_handler_may_start_to_time_the_calls_around_it)
{
	TRY(stalls, UNTIMED, UNTIMED);
	TRY(follows_a_sibling, UNTIMED, UNTIMED);
}

TEST(a_handler_may_stop_the_counting)
{
	TRY(follows_a_pause, UNTIMED_IN_TIMED, UNTIMED_IN_TIMED);
}

TEST(a_handler_may_move_the_thread)
{
	TRY(moves_the_thread, EXACT, UNTIMED);
	TRY(moves_and_goes_on, EXACT, UNTIMED);
}

TEST(a_handler_may_make_the_thread_idle)
{
	TRY(ends_the_lease, EXACT, UNTIMED);
}

TEST(a_handler_may_wake_the_thread)
{
	TRY(begins_the_lease, IDLE, IDLE);
}

TEST(a_handler_may_leave_with_longjmp)
{
	TRY(jumps_out, EXACT, UNTIMED, .tries_shut = true);
}

TEST(a_handler_may_fork_and_return_in_the_child)
{
	TRY(forks, EXACT, UNTIMED, .tries_shut = true);
}

static int set_up(void **state)
{
	(void)state;
	spanbpf_runtime.cycles_per_milli = MILLI;
	if (stepper_set_up())
		return -1;
	patch((uintptr_t)patched);
	SPANBPF_RESUME(&fiber);
	spanbpf_begin("in the fiber");
	SPANBPF_SUSPEND(&fiber);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_handler_is_counted_or_is_a_counted_loss),
		cmocka_unit_test(a_handler_may_change_a_guess_that_is_being_corrected),
		cmocka_unit_test(handlers_may_come_an_instruction_apart),
		cmocka_unit_test(a_handler_may_call_the_function_that_it_interrupted),
		cmocka_unit_test(a_handler_may_start_to_time_the_calls_around_it),
		cmocka_unit_test(a_handler_may_stop_the_counting),
		cmocka_unit_test(a_handler_may_move_the_thread),
		cmocka_unit_test(a_handler_may_make_the_thread_idle),
		cmocka_unit_test(a_handler_may_wake_the_thread),
		cmocka_unit_test(a_handler_may_leave_with_longjmp),
		cmocka_unit_test(a_handler_may_fork_and_return_in_the_child),
	};

	return cmocka_run_group_tests(tests, set_up, NULL);
}
