/* SPDX-License-Identifier: MIT */
/* What the agent's root process tells the network process about itself, for /metrics. */
#ifndef SPANBPF_AGENT_CHANNEL_STATUS_H
#define SPANBPF_AGENT_CHANNEL_STATUS_H

#include "agent/channel/channel.h"

struct target_status {
	char name[TARGET_NAME_BYTES];
	int64_t processes, attached_processes, is_on, failures;
};

/* The body of a MESSAGE_STATUS. */
struct agent_status {
	double cpu_seconds, child_cpu_seconds;
	int64_t resident_bytes;
	int64_t lost_windows, lost_reports, net_restarts;
	int64_t written_dumps, failed_dumps, skipped_dumps, failed_commands;
	int64_t reloads, refused_reloads;
	bool last_reload_failed;
	size_t target_count;
	struct target_status targets[];
};

#endif
