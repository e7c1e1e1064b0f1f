/* SPDX-License-Identifier: MIT */
#include "collect/engines/marked/kernel_counts.h"

int kernel_counts_load(struct kernel_counts *counts, bool every_event, struct error *error)
{
	counts->programs = ledger_programs_new(every_event, error);
	return counts->programs ? 0 : -1;
}

void kernel_counts_release(struct kernel_counts *counts)
{
	ledger_programs_free(counts->programs);
	ledger_free(counts->ledger);
}

int kernel_counts_prepare(struct kernel_counts *counts, const struct snapshot *snapshot,
			  struct error *error)
{
	return counts->programs && snapshot_is_of_everything(snapshot)
		       ? ledger_programs_read(counts->programs, &counts->reading, error)
		       : 0;
}

/* The map may have grown around the baseline, if another loader kept the runtime going. */
static int set_base(struct kernel_counts *counts, struct error *error)
{
	uint64_t calls_before = counts->reading.all_calls;

	if (ledger_programs_read(counts->programs, &counts->reading, error))
		return -1;
	ledger_set_kernel_base(counts->ledger, calls_before, counts->reading.counts,
			       counts->reading.count);
	return 0;
}

static int reconcile(struct kernel_counts *counts, struct accumulator *accumulator,
		     struct error *error)
{
	static const enum loss_cause causes[KERNEL_LOSS_KINDS] = { LOSS_KERNEL_MAP_FULL,
								   LOSS_KERNEL_NO_STORAGE };
	const struct ledger_reading *reading = &counts->reading;

	for (int cause = 0; cause < KERNEL_LOSS_KINDS; cause++) {
		uint64_t calls = reading->losses[cause] - counts->losses[cause];

		if (accumulator_lose(accumulator, causes[cause], calls, error))
			return -1;
		ledger_add_lost_calls(counts->ledger, calls);
		counts->losses[cause] = reading->losses[cause];
	}
	return ledger_reconcile(counts->ledger, reading->counts, reading->count, accumulator,
				error);
}

int kernel_counts_apply(struct kernel_counts *counts, const struct snapshot *snapshot,
			struct accumulator *accumulator, struct error *error)
{
	if (!counts->programs)
		return 0;
	if (snapshot->kind == SNAPSHOT_START)
		return set_base(counts, error);
	return snapshot->kind == SNAPSHOT_ALL ? reconcile(counts, accumulator, error) : 0;
}
