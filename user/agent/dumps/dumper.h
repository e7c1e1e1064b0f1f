/* SPDX-License-Identifier: MIT */
/* Writes dumps and reports them, each in a thread, so that no window waits for a disk. */
#ifndef SPANBPF_AGENT_DUMPS_DUMPER_H
#define SPANBPF_AGENT_DUMPS_DUMPER_H

#include "agent/channel/net_link.h"
#include "agent/dumps/dump.h"

#include <pthread.h>

#define DUMPS_AT_ONCE 16

struct dump_job {
	struct dump dump;
	struct dumper *dumper;
	pthread_t thread;
	enum job_stage {
		JOB_FREE,
		JOB_HELD,
		JOB_WRITING,
		JOB_WRITTEN,
		JOB_DONE
	} stage;
	bool is_reported, has_failed, command_has_failed;
};

struct dumper {
	int progress; /* readable when dumper_tend has work */
	int stop;
	struct dump_job jobs[DUMPS_AT_ONCE];
	int64_t written, failed, skipped, failed_commands;
};

/* Call dumper_release even on failure. */
int dumper_init(struct dumper *dumper, struct error *error);
/* Cuts bursts short, and finishes every dump. */
void dumper_release(struct dumper *dumper, struct net_link *net_link);

/* Takes over the dump. A `held` dump is not written until dumper_resume, and has no burst. */
void dumper_add(struct dumper *dumper, struct dump dump, bool held);
/* Starts the held dumps of that target, or of every target if it is NULL. */
void dumper_resume(struct dumper *dumper, const char *target);
/* Removes old dumps without writing a new one. */
void dumper_tidy(struct dumper *dumper, struct settings *settings);
void dumper_tend(struct dumper *dumper, struct net_link *net_link);

#endif
