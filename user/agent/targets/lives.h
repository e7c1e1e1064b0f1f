/* SPDX-License-Identifier: MIT */
/* Tells the timeline when a target's processes start and end. */
#ifndef SPANBPF_AGENT_TARGETS_LIVES_H
#define SPANBPF_AGENT_TARGETS_LIVES_H

#include "agent/channel/net_link.h"
#include "collect/target/process_set.h"

/* Returns the signal that killed the process; or 0 if none did, or if that one only asks to end. */
int lives_crash_signal(const struct process_record *record);

struct ending_text {
	char text[96];
};

/* Says how the process ended, as in "process 42 was killed by SIGSEGV". */
struct ending_text lives_describe_end(pid_t pid, const struct process_record *record);

/* Start with all zeros. */
struct lives {
	bool has_ending; /* since the last start that it told of */
	/* A server may lose thousands of workers in a second, so most of those are only counted. */
	int64_t second, told_in_second, untold;
};

/* `is_only` if no other process of the target is attached. */
void lives_note_start(struct lives *lives, struct net_link *net_link, const char *target, pid_t pid,
		      bool is_only);
/* `is_last` if the target has no other process. */
void lives_note_end(struct lives *lives, struct net_link *net_link, const char *target,
		    const struct member *member, const struct process_record *record, bool is_last);
/* Tells of the endings that have only been counted. */
void lives_flush(struct lives *lives, struct net_link *net_link, const char *target);

#endif
