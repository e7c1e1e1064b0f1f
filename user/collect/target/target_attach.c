/* SPDX-License-Identifier: MIT */
/* A process that is already running. It is followed through exec. */
#include "collect/target/family.h"
#include "collect/target/target.h"
#include "collect/tracee/tracee.h"

#include <stdlib.h>
#include <unistd.h>

/* A process this young may be a shell's child that has not reached its program yet. */
#define STARTING_SECONDS 0.5
#define RETRY_MICROS 5000

struct attached {
	struct target target;
	struct process_handle process;
	struct family *family; /* with --follow-forks */
};

static int tend(struct target *target, struct error *error)
{
	struct attached *attached = (struct attached *)target;
	bool has_ended = process_has_ended(&attached->process);
	struct error ignored;
	int others;

	if (session_check(target->session, error))
		return -1;
	/* A process in the middle of an exec or an exit cannot be opened; the next look tells. */
	if (!has_ended && !session_has(target->session, target->pid))
		session_add(target->session, target->pid, ARRIVAL_EXEC, &ignored);
	others = attached->family ? family_tend(attached->family, error) : 0;
	target->ended = has_ended && !others;
	if (has_ended)
		target->descriptor = -1;
	return others < 0 ? -1 : 0;
}

static int free_attached(struct target *target)
{
	struct attached *attached = (struct attached *)target;

	family_free(attached->family);
	session_free(target->session);
	process_close(&attached->process);
	free(attached);
	return 0;
}

static int add_when_started(struct attached *attached, struct error *error)
{
	struct target *target = &attached->target;
	int added = 0;

	/* A second look in any case, as a mapping can change between being listed and opened. */
	for (int look = 0;
	     look < 2 || added < 0 ||
	     process_age_seconds(&(struct process_id){ target->pid, attached->process.pidfd }) <
		     STARTING_SECONDS;
	     look++) {
		added = session_add(target->session, target->pid, ARRIVAL_NAMED, error);

		/* It may be in its exec, or not have loaded the library that --func is for yet. */
		if (added > 0 || (added < 0 && process_age_seconds(&(struct process_id){
						       target->pid, attached->process.pidfd }) >=
						       STARTING_SECONDS))
			return added < 0 ? -1 : 0;
		usleep(RETRY_MICROS);
	}
	process_close(&attached->process);
	return process_open(&attached->process, target->pid, error)
		       ? -1
		       : tracee_explain_absence(&attached->process, error);
}

static int follow(struct attached *attached, const struct session_options *options,
		  struct error *error)
{
	if (!options->follow_forks)
		return 0;
	process_allow_many_descriptors();
	attached->family = family_new(attached->target.session, attached->target.pid, error);
	return attached->family ? 0 : -1;
}

struct target *target_attach(pid_t pid, const struct session_options *options, struct error *error)
{
	struct attached *attached = calloc(1, sizeof(*attached));

	if (!attached) {
		(void)error_no_memory(error);
		return NULL;
	}
	attached->target = (struct target){ .pid = pid, .tend = tend, .free = free_attached };
	if (process_open(&attached->process, pid, error) == 0) {
		attached->target.descriptor = attached->process.pidfd;
		attached->target.session = session_new(options, error);
		if (attached->target.session && add_when_started(attached, error) == 0 &&
		    follow(attached, options, error) == 0)
			return &attached->target;
	}
	free_attached(&attached->target);
	return NULL;
}
