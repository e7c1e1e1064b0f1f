/* SPDX-License-Identifier: MIT */
#include "agent/targets/lives.h"

#include "base/now.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define ENDINGS_IN_A_SECOND 5

static int signal_of(const struct process_record *record)
{
	return WIFSIGNALED(record->status) ? WTERMSIG(record->status) : 0;
}

int lives_crash_signal(const struct process_record *record)
{
	int number = signal_of(record);

	return number == SIGTERM || number == SIGINT || number == SIGHUP ? 0 : number;
}

struct ending_text lives_describe_end(pid_t pid, const struct process_record *record)
{
	int number = signal_of(record);
	const char *name = sigabbrev_np(number);
	struct ending_text result;

	if (record->is_oom)
		snprintf(result.text, sizeof(result.text),
			 "process %d was killed for lack of memory", pid);
	else if (number)
		snprintf(result.text, sizeof(result.text), "process %d was killed by SIG%s", pid,
			 name ? name : "RT");
	else if (WEXITSTATUS(record->status))
		snprintf(result.text, sizeof(result.text), "process %d ended with status %d", pid,
			 WEXITSTATUS(record->status));
	else
		snprintf(result.text, sizeof(result.text), "process %d ended", pid);
	return result;
}

static void tell(struct net_link *net_link, const char *target, enum annotation_kind kind,
		 int64_t count, const char *text)
{
	net_link_send_annotation(
		net_link, target,
		&(struct annotation){ .kind = kind,
				      .start_unix_nanos = clock_nanos(CLOCK_REALTIME),
				      .count = count,
				      .text = text });
}

void lives_note_start(struct lives *lives, struct net_link *net_link, const char *target, pid_t pid,
		      bool is_only)
{
	char text[64];

	if (!is_only && !lives->has_ending)
		return;
	snprintf(text, sizeof(text), "%s process %d",
		 lives->has_ending ? "restarted as" : "attached to", pid);
	lives->has_ending = false;
	tell(net_link, target, ANNOTATION_START, 1, text);
}

void lives_note_end(struct lives *lives, struct net_link *net_link, const char *target,
		    const struct member *member, const struct process_record *record, bool is_last)
{
	int64_t second = clock_nanos(CLOCK_MONOTONIC) / NANOS_PER_SECOND;

	/* A worker that ends, or is asked to, is part of a server's usual life. */
	if (!member->was_attached || (member->is_worker && !is_last && !lives_crash_signal(record)))
		return;
	lives->has_ending = true;
	lives->told_in_second = second == lives->second ? lives->told_in_second + 1 : 1;
	lives->second = second;
	if (lives->told_in_second > ENDINGS_IN_A_SECOND && !is_last) {
		lives->untold++;
		return;
	}
	tell(net_link, target, ANNOTATION_DEATH, 1,
	     lives_describe_end(member->id.pid, record).text);
}

void lives_flush(struct lives *lives, struct net_link *net_link, const char *target)
{
	if (lives->untold)
		tell(net_link, target, ANNOTATION_DEATH, lives->untold,
		     "another process ended in this window");
	lives->untold = 0;
}
