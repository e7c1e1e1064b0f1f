/* SPDX-License-Identifier: MIT */
/*
 * A grant lets a path's next few calls go untimed, and the timed call before it stands for them.
 * This file hands out grants at a visit. A visit comes at the end of each timed call of a sampled
 * path, and at the end of some call about every VISIT_MICROS. docs/design.md gives the reasons.
 */
#include "runtime/calls/sampling.h"

#include "runtime/calls/terms.h"
#include "runtime/memory/stack.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

/* What a timed call of a sampled path costs. Such calls get 1% of the thread's time. */
#define TIMED_CALL_NANOS 75
#define BUDGET_RATIO 100
#define PERIOD_MAX 1024
/* Every call of a path is timed if its calls are this long, or come this far apart. */
#define LONG_NANOS 2500
#define RARE_MICROS 1000

#define VISIT_MICROS 100
#define REVIEW_GAP_MICROS 1000
#define REVIEWS_A_VISIT 32
#define REVIEW_MICROS 20000
#define REVIEW_CALLS 256
#define REVIEW_TIME_SHIFT 7

#define STALL_MICROS 100
#define GAP_MICROS 300
/* Calls are timed for this many times the length of a stall, or of a gap that may have been one. */
#define STALL_RATIO 100
#define GAP_RATIO 20
#define HOLD_MICROS_MAX 60000000
#define USUAL_GAP_MICROS 30000000
#define USUAL_GAP_MARGIN 4
#define SQUARED_CYCLES_MAX (1ULL << 26)

static uint64_t micros(uint64_t count)
{
	return count * spanbpf_runtime.cycles_per_milli / 1000;
}

static uint64_t hold_after(uint64_t now, uint64_t cycles, uint64_t ratio)
{
	return now + lower(cycles * ratio, micros(HOLD_MICROS_MAX));
}

/* The length of a call, without a pause that is known to have been in it. */
static uint64_t without_pause(const struct sampler *sampler, uint64_t now, uint64_t cycles)
{
	return sampler->pause_end_cycles > now - cycles
		       ? cycles - lower(cycles, sampler->pause_cycles)
		       : cycles;
}

/*
 * A thread that has just got a CPU has probably taken it from a sibling. The doorbell makes that
 * sibling's next enter or leave call the runtime, which then knows exactly where it paused.
 */
static void ring_for_siblings(uint64_t now)
{
	if (now - LOAD(spanbpf_process.pause_ring_cycles) < micros(GAP_MICROS) ||
	    LOAD(spanbpf_process.identity.stacks_used) < 2)
		return;
	STORE(spanbpf_process.pause_ring_cycles, now);
	spanbpf_ring_own_doorbell();
}

static bool may_sample(const struct thread *thread)
{
	/* Whoever attached any probe other than spanbpf:count wants to see every call. */
	return !(thread->terms.word & (WORD_EVENTS | WORD_SLOW)) &&
	       (thread->terms.flags_of_all & LEASE_ALLOWS_SAMPLING);
}

/* A review must not take a pause for a sign that the path's calls are long. */
static void spare_review(struct arena_node *node, uint64_t pause_cycles, uint64_t call_cycles)
{
	node->review_time +=
		(uint32_t)(lower(pause_cycles, call_cycles) >> (REVIEW_TIME_SHIFT - 1));
}

/* No span has begun or ended since the ring, so a gap since the last visit lies in the open ones.
 */
void spanbpf_note_ring(struct thread *thread, struct arena_node *leaving, uint64_t cycles)
{
	struct sampler *sampler = &thread->sampler;
	uint64_t now = stopwatch(), gap = now - sampler->visit_cycles;

	if (!may_sample(thread) || (int64_t)gap < (int64_t)micros(GAP_MICROS) ||
	    !sampler->grant_cycles)
		return;
	for (struct spanbpf_frame *frame = &thread->frames[1]; frame < thread_top; frame++) {
		struct arena_node *node = frame->node;

		if (node && node_is_open_untimed(node)) {
			ADD(node->untimed, -1);
			node_open(node, now - gap, now - gap);
		}
		if (node && node_is_open(node))
			spare_review(node, gap, now - node->start_cycles);
	}
	if (leaving)
		spare_review(leaving, gap, cycles);
	/* One short call can hold two pauses that come close together. */
	if (sampler->visit_cycles - sampler->pause_end_cycles >= micros(STALL_MICROS))
		sampler->pause_cycles = 0;
	sampler->pause_cycles += gap;
	sampler->paused_cycles += gap;
	sampler->grant_cycles += gap;
	sampler->pause_end_cycles = sampler->visit_cycles = now;
	ring_for_siblings(now);
}

static void note_stall(struct arena_node *node, uint64_t now, uint64_t cycles)
{
	if (node->stalled_until < hold_after(now, cycles, STALL_RATIO))
		node->stalled_until = hold_after(now, cycles, STALL_RATIO);
	STORE(node->untimed_limit, 0);
}

/*
 * An enclosing call that has been open for long has stalled too. If that call is untimed, it
 * becomes timed from the moment when a visit first saw it, or from the start of the stall inside
 * it.
 */
static void look_at_open_calls(struct thread *thread, struct spanbpf_frame *leaving, uint64_t now,
			       uint64_t stall_cycles)
{
	struct sampler *sampler = &thread->sampler;
	bool is_outermost = true;

	for (struct spanbpf_frame *frame = &thread->frames[1]; frame < leaving; frame++) {
		struct arena_node *node = frame->node;

		if (node && node_is_open_untimed(node)) {
			bool lingers = node == sampler->lingering &&
				       node->untimed == sampler->lingering_word;
			uint64_t since = lingers ? sampler->lingering_since : now - stall_cycles;

			if (now - since >= micros(STALL_MICROS)) {
				ADD(node->untimed, -1);
				node_open(node, since, since);
			} else if (is_outermost) {
				sampler->lingering = node;
				sampler->lingering_word = node->untimed;
				sampler->lingering_since = since;
				is_outermost = false;
			}
		}
		if (node && node_is_open(node) &&
		    without_pause(sampler, now, now - node->start_cycles) >= micros(STALL_MICROS))
			note_stall(node, now, now - node->start_cycles);
	}
}

/*
 * An untimed call that stalls shows only as a gap between visits, and so does a sleep outside any
 * span. To tell the two apart, every call is timed for a while. If the next gap is inside a span,
 * that span then shows it.
 */
static void note_gap(struct thread *thread, uint64_t now, uint64_t gap, uint64_t cycles)
{
	struct sampler *sampler = &thread->sampler;
	bool is_seen = cycles + micros(VISIT_MICROS) > gap ||
		       sampler->grant_cycles + micros(REVIEW_GAP_MICROS) < now - gap;

	if (now > sampler->usual_gap_until)
		sampler->usual_gap_cycles = 0;
	if (is_seen && cycles < gap / 2) {
		if (gap >= sampler->usual_gap_cycles / USUAL_GAP_MARGIN) {
			sampler->usual_gap_until = now + micros(USUAL_GAP_MICROS);
			sampler->wary_until = 0;
		}
		if (gap > sampler->usual_gap_cycles)
			sampler->usual_gap_cycles = gap;
	} else if (!is_seen && gap > USUAL_GAP_MARGIN * sampler->usual_gap_cycles) {
		ADD(thread->shard->gap_cycles, gap);
		if (sampler->wary_until < hold_after(now, gap, GAP_RATIO))
			sampler->wary_until = hold_after(now, gap, GAP_RATIO);
	}
}

/* Hot paths share the budget equally, so each is timed about as often, however hot it is. */
static uint32_t choose_period(const struct sampler *sampler, uint64_t calls, uint64_t elapsed)
{
	uint64_t paths =
		(sampler->hot_paths > sampler->hot_paths_so_far ? sampler->hot_paths
								: sampler->hot_paths_so_far + 1);
	uint64_t period = calls * micros(paths * TIMED_CALL_NANOS * BUDGET_RATIO / 1000) / elapsed;

	return period < ARENA_PERIOD_MIN ? 1 : (uint32_t)lower(period, PERIOD_MAX);
}

static void review(const struct sampler *sampler, struct arena_node *node, uint64_t now)
{
	uint64_t elapsed = now - sampler->paused_cycles - node->review_cycles;
	uint32_t time =
		(uint32_t)((node->time + (node_is_open(node) ? 2 * now : 0)) >> REVIEW_TIME_SHIFT);
	uint64_t calls = (uint32_t)((uint32_t)node_all_calls(node) - node->review_calls);
	uint64_t timed_calls = (uint32_t)((uint32_t)node->calls - node->review_timed_calls);
	uint64_t cycles = (uint64_t)(uint32_t)(time - node->review_time) << (REVIEW_TIME_SHIFT - 1);

	if (node->review_cycles) {
		/*
		 * A new path, or one that has grown hotter, is reviewed early to keep it in budget.
		 */
		if (!elapsed ||
		    (elapsed < micros(REVIEW_MICROS) * (calls < REVIEW_CALLS ? 10 : 1) &&
		     (timed_calls < 8UL * REVIEW_CALLS || calls / PERIOD_MAX > timed_calls / 2)))
			return;
		node->period =
			calls >= REVIEW_CALLS && elapsed / calls < micros(RARE_MICROS) &&
					cycles * 1000 <= timed_calls * micros(LONG_NANOS) &&
					(node->kind == NAME_SPAN || node->kind == NAME_FUNCTION) &&
					!node->id_start && !node->suspends
				? choose_period(sampler, calls, elapsed)
				: 0;
	}
	node->review_cycles = now - sampler->paused_cycles;
	node->review_time = time;
	node->review_calls = (uint32_t)node_all_calls(node);
	node->review_timed_calls = (uint32_t)node->calls;
}

static void review_some(struct thread *thread, uint64_t now)
{
	struct sampler *sampler = &thread->sampler;

	for (int count = 0; count < REVIEWS_A_VISIT; count++) {
		struct arena_node *node =
			&thread->arena
				 .nodes[sampler->cursor ? sampler->cursor : thread->newest_node];

		review(sampler, node, now);
		sampler->hot_paths_so_far += node->period != 0;
		sampler->cursor = node_index(thread, node) - 1;
		if (sampler->cursor)
			continue;
		sampler->hot_paths = sampler->hot_paths_so_far;
		sampler->hot_paths_so_far = 0;
		return;
	}
}

static void add_variance(struct arena_node *node, uint64_t weight, uint64_t cycles)
{
	cycles = lower(cycles, SQUARED_CYCLES_MAX);
	ADD(node->variance, cycles * cycles * weight / ARENA_VARIANCE_UNIT);
}

/*
 * The size of a grant is drawn evenly from 0 to twice its mean, so that it cannot fall in step with
 * a pattern in the calls. The variance of one call is estimated as half the square of the change
 * from the last timed call.
 */
static void give_grant(struct thread *thread, struct arena_node *node, uint64_t cycles)
{
	uint64_t calls =
		(key_mix(thread->random += PATH_KEY_ROOT) >> 32) * (2 * node->period - 1) >> 32;
	uint64_t change = cycles > node->last_cycles ? cycles - node->last_cycles
						     : node->last_cycles - cycles;

	if (!thread->counts) {
		STORE(thread->arena.header->has_sampled, 1);
		thread->counts = true;
	}
	/* A ring of the doorbell has shut the gates, even if it changed nothing else. */
	if (*thread_top->gate != SPANBPF_GATE_COUNTS_ &&
	    thread_top < &thread->frames[thread->ready_frames - 1])
		spanbpf_set_gates(thread);
	/* Releases: the loader acquires `grants` before and after the others. */
	ADD(node->grants, 1);
	ADD(*node_pending_calls(node), calls);
	ADD(node->granted_cycles, calls * cycles);
	add_variance(node, calls * (calls + 1) / 2, node->last_cycles ? change : 0);
	ADD(node->grants, 2 * calls - 1);
	node->last_cycles = (uint32_t)cycles;
	STORE(node->untimed_limit, node->untimed + 2 * calls);
}

static void stop_counting(struct thread *thread, struct spanbpf_frame *leaving)
{
	for (struct spanbpf_frame *frame = &thread->frames[1]; frame < leaving; frame++)
		if (frame->node && node_is_open_untimed(frame->node))
			return;
	thread->counts = false;
	spanbpf_set_gates(thread);
}

void spanbpf_restart_sampling(struct thread *thread, uint64_t now)
{
	thread->sampler.visit_cycles = now;
	thread->sampler.next_look_cycles = thread->next_visit_cycles = 0;
}

static void visit(struct thread *thread, struct spanbpf_frame *frame, struct arena_node *node,
		  uint64_t now, uint64_t cycles)
{
	struct sampler *sampler = &thread->sampler;
	uint64_t gap = now - sampler->visit_cycles;
	bool has_gap = (int64_t)gap >= (int64_t)micros(GAP_MICROS),
	     has_stalled = without_pause(sampler, now, cycles) >= micros(STALL_MICROS);

	if (has_gap)
		note_gap(thread, now, gap, cycles);
	if ((has_gap || !sampler->next_look_cycles) && (sampler->grant_cycles || !has_gap))
		ring_for_siblings(now);
	/*
	 * A stalled call does not stand for the calls after it. It does show that the untimed calls
	 * before it may have stalled, so it adds to the variance.
	 */
	if (has_stalled && node->period > 1 && now > node->stalled_until &&
	    now - cycles < sampler->grant_cycles + micros(REVIEW_GAP_MICROS))
		add_variance(node, node->period - 1, cycles);
	if (has_stalled)
		note_stall(node, now, cycles);
	if (has_gap || has_stalled || now >= sampler->next_look_cycles) {
		look_at_open_calls(thread, frame, now, has_stalled ? cycles : 0);
		sampler->next_look_cycles = now + micros(VISIT_MICROS);
		if (sampler->cursor || now >= sampler->next_review_cycles) {
			review_some(thread, now);
			sampler->next_review_cycles = now + micros(REVIEW_GAP_MICROS);
		}
	}
	/* Only a new grant starts the counting, so one that is left from an earlier spell must not
	 * bar it. */
	if (node->period > 1 && now > node->stalled_until && now > sampler->wary_until &&
	    !(thread->counts && node_has_grant(node)) &&
	    !arena_before_deadline(now, LOAD(node->watched_until)) && !node->unbinned_calls &&
	    cycles < micros(STALL_MICROS)) {
		give_grant(thread, node, cycles);
		sampler->grant_cycles = now;
	}
}

void spanbpf_sample(struct thread *thread, struct spanbpf_frame *frame, struct arena_node *node,
		    uint64_t cycles)
{
	uint64_t now = node->start_cycles + cycles;
	bool is_allowed = may_sample(thread);

	/* The thread may have paused since the call ended. */
	if (now < thread->sampler.pause_end_cycles)
		now = thread->sampler.pause_end_cycles;
	if (is_allowed && cycles <= ARENA_CALL_CYCLES_MAX)
		visit(thread, frame, node, now, cycles);
	if (thread->counts &&
	    (!is_allowed || now - thread->sampler.grant_cycles > micros(REVIEW_MICROS)))
		stop_counting(thread, frame);
	thread->sampler.visit_cycles = now;
	thread->next_visit_cycles =
		is_allowed ? lower(thread->next_trap_cycles, thread->sampler.next_look_cycles)
			   : thread->next_trap_cycles;
}
