/* SPDX-License-Identifier: MIT */
#include "self/own_profile.h"

#include "collect/pools/slot_reading.h"
#include "format/saved/json_write.h"
#include "profile/merge.h"

#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <spanbpf/self_link.h>
#include <unistd.h>

struct own_profile {
	const struct self_link *link; /* NULL once it has stopped */
	struct own_lease lease;
	struct pool_reader reader;
	struct pool pool;
	struct timebase timebase;
	struct accumulator *accumulator;
	struct ledger *ledger; /* which nothing checks, as no call reaches the kernel */
	struct merger *sum;    /* of the windows between one snapshot and the next */
	int64_t start_unix_nanos, end_unix_nanos;
};

/* The C library knows only exported names. Any other function is shown as the loader would show it.
 */
static bool name_function(void *context, uint64_t address, char *text, size_t size)
{
	Dl_info found = { 0 };

	(void)context;
	dladdr((void *)address, &found);
	if (found.dli_sname)
		snprintf(text, size, "%s", found.dli_sname);
	else
		snprintf(text, size, "%s+0x%lx",
			 found.dli_fname ? basename(found.dli_fname) : "[unknown]",
			 address - (uintptr_t)found.dli_fbase);
	return true;
}

static int read_slots(struct own_profile *profile, struct error *error)
{
	enum span_clock clock = profile->lease.table->header.clock;
	struct slot_reading reading = { .reader = &profile->reader,
					.clock = clock,
					.timebase = &profile->timebase,
					.accumulator = profile->accumulator,
					.first_id = profile->lease.process_id,
					.blind_since_cycles = profile->lease.since_cycles };
	struct scan scan = { .now_cycles = span_clock_read(clock),
			     .second_cycles = (uint64_t)(NANOS_PER_SECOND *
							 profile->timebase.cycles_per_nano[clock]),
			     .keeps_parked = true };
	struct pool *pool = &profile->pool;
	struct instant now;

	if (pool_scan(pool, &scan, error))
		return -1;
	now = instant_now();
	timebase_refine(&profile->timebase, &now);
	reading.now_cycles = now.cycles[clock];
	for (size_t index = 0; index < pool->count; index++)
		if (!pool->slots[index]->is_spent &&
		    slot_capture(pool->slots[index], &reading, error))
			return -1;
	accumulator_begin_snapshot(profile->accumulator);
	for (size_t index = 0; index < pool->count; index++)
		if (!pool->slots[index]->is_spent &&
		    slot_apply(pool->slots[index], &reading, profile->ledger,
			       (struct function_namer){ .name = name_function }, error))
			return -1;
	return pool_apply_losses(pool, profile->accumulator, error);
}

static int64_t unix_nanos_of(const struct own_profile *profile, uint64_t cycles)
{
	return timebase_nanos(&profile->timebase, profile->lease.table->header.clock, cycles) +
	       profile->timebase.unix_offset_nanos;
}

static int add_window(struct own_profile *profile, struct error *error)
{
	struct profile *window = accumulator_window(profile->accumulator);
	enum span_clock clock = profile->lease.table->header.clock;

	if (read_slots(profile, error))
		return -1;
	window->calibration.cycles_per_second =
		profile->timebase.cycles_per_nano[clock] * NANOS_PER_SECOND;
	window->window.start_unix_nanos = profile->end_unix_nanos;
	profile->end_unix_nanos = unix_nanos_of(profile, profile->timebase.latest.cycles[clock]);
	window->window.duration_nanos = profile->end_unix_nanos - window->window.start_unix_nanos;
	if (accumulator_finish_window(profile->accumulator, error) ||
	    merger_add(profile->sum, window, NULL, error))
		return -1;
	accumulator_next_window(profile->accumulator);
	return 0;
}

static int turn_on(struct own_profile *profile, struct error *error)
{
	const struct self_link *link = spanbpf_self_link();
	const struct own_lease *lease = &profile->lease;
	struct profile *window = accumulator_window(profile->accumulator);

	window->metrics &= ~METRIC_BIT(METRIC_KERNEL_COUNT);
	window->pid = getpid();
	timebase_start(&profile->timebase);
	if (profile_set_command(window, program_invocation_short_name, error))
		return -1;
	if (!link || link->version != ARENA_VERSION || !link->start(&profile->lease)) {
		errno = ENOTSUP;
		return error_set(
			error,
			"the runtime has no memory for this process, or an older libspanbpf does its work; raise `ulimit -v`, unset SPANBPF_CHILDREN, or link every library with this version");
	}
	profile->link = link;
	profile->reader = (struct pool_reader){ lease->table, -1, LEASE_OWN, lease->serial,
						lease->process_id };
	profile->start_unix_nanos = profile->end_unix_nanos =
		unix_nanos_of(profile, lease->since_cycles);
	if (pool_open(&profile->pool, &profile->reader, &lease->table->header.pools[lease->pool],
		      -1, error))
		return -1;
	profile->pool.must_open_slots = !lease->is_pool_open;
	return 0;
}

struct own_profile *own_profile_start(struct error *error)
{
	struct own_profile *profile = calloc(1, sizeof(*profile));
	int number;

	if (!profile) {
		(void)error_no_memory(error);
		return NULL;
	}
	profile->accumulator = accumulator_new(false, error);
	profile->ledger = ledger_new(false, error);
	profile->sum = merger_new(error);
	if (profile->accumulator && profile->ledger && profile->sum && turn_on(profile, error) == 0)
		return profile;
	number = errno;
	if (profile->link)
		profile->link->stop();
	own_profile_free(profile);
	errno = number;
	return NULL;
}

void own_profile_stop(struct own_profile *profile)
{
	struct error ignored; /* for lack of memory, the profile then ends at the snapshot before */

	if (!profile->link)
		return;
	add_window(profile, &ignored);
	profile->link->stop();
	profile->link = NULL;
	pool_find_new(&profile->pool, &ignored);
	pool_release(&profile->pool);
}

void own_profile_free(struct own_profile *profile)
{
	if (!profile)
		return;
	pool_release(&profile->pool);
	merger_free(profile->sum);
	ledger_free(profile->ledger);
	accumulator_free(profile->accumulator);
	free(profile);
}

int own_profile_write(struct own_profile *profile, FILE *out, struct error *error)
{
	struct profile *sum;
	struct window kept;
	int result;

	if (profile->link && add_window(profile, error))
		return -1;
	sum = merger_sum(profile->sum);
	kept = sum->window;
	sum->window = (struct window){ .start_unix_nanos = profile->start_unix_nanos,
				       .duration_nanos =
					       profile->end_unix_nanos - profile->start_unix_nanos,
				       .merged = 1 };
	profile_hide_empty(sum);
	result = json_write(out, sum, NULL, error);
	sum->window = kept;
	return result;
}
