/* SPDX-License-Identifier: MIT */
#include "runtime/calls/journal.h"

static uint32_t copy_words(const struct journal *journal, uint32_t position, const void *from,
			   size_t bytes)
{
	for (size_t done = 0; done < bytes; done += sizeof(uint64_t))
		memcpy(&journal->reports[position++ % journal->report_words],
		       (const char *)from + done, sizeof(uint64_t));
	return position;
}

/* A report that has no room is still numbered, so that the loader counts it as lost. */
void spanbpf_journal_report(struct thread *thread, const struct journal_report *report,
			    const struct trail_call *inside)
{
	struct thread_arena *arena = &thread->arena;
	uint32_t position = (uint32_t)arena->journal_reports;

	if (!arena->journal.head)
		return;
	if (JOURNAL_REPORT_WORDS(report->count) <= arena->journal.report_words / 4) {
		position = copy_words(&arena->journal, position, report, sizeof(*report));
		position = copy_words(&arena->journal, position, inside,
				      report->count * sizeof(*inside));
	}
	arena->journal_reports = ((arena->journal_reports >> 32) + 1) << 32 | position;
	/* Release: a loader acquires this word before it copies the reports. */
	__atomic_store_n(&arena->journal.head->reports, arena->journal_reports, __ATOMIC_RELEASE);
}
