/* SPDX-License-Identifier: MIT */
/* A process that is already running. It is followed through exec. */
#include "collect/target/family.h"
#include "collect/target/target.h"
#include "collect/tracee/runtime_file.h"

#include <stdlib.h>
#include <unistd.h>

/* A process this young may be a shell's child that has not reached its program yet. */
#define STARTING_SECONDS 0.5
#define RETRY_MICROS 5000

struct attached {
	struct target target;
	struct process_id id;
	struct family *family; /* with --follow-forks */
};

static int tend(struct target *target, struct error *error)
{
	struct attached *attached = (struct attached *)target;
	bool has_ended = process_pidfd_has_ended(attached->id.pidfd);
	struct error ignored;
	int others;

	if (session_check(target->session, error))
		return -1;
	/* A process cannot be opened during an exec or an exit, so the next check tries again. */
	if (!has_ended && !session_has(target->session, target->pid))
		session_add(target->session, &attached->id, ARRIVAL_EXEC, &ignored);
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
	process_id_close(&attached->id);
	free(attached);
	return 0;
}

static bool is_starting(const struct attached *attached)
{
	return !process_pidfd_has_ended(attached->id.pidfd) &&
	       process_age_seconds(&attached->id) < STARTING_SECONDS;
}

/*
 * A young process may be in its exec, or may not have loaded its libraries yet. Any process gets a
 * second look, because a mapping can change between being listed and being opened.
 */
static int add_when_started(struct attached *attached, struct error *error)
{
	for (int look = 1;; look++) {
		int added =
			session_add(attached->target.session, &attached->id, ARRIVAL_NAMED, error);

		if (added > 0)
			return 0;
		if (!is_starting(attached) && (added < 0 || look >= 2))
			return added < 0 ? -1 : runtime_file_explain_absence(&attached->id, error);
		usleep(RETRY_MICROS);
	}
}

static int follow(struct attached *attached, const struct session_options *options,
		  struct error *error)
{
	if (!options->follow_forks)
		return 0;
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
	process_allow_many_descriptors();
	if (process_id_open(&attached->id, pid, error) == 0) {
		attached->target.descriptor = attached->id.pidfd;
		attached->target.session = session_new(options, error);
		if (attached->target.session && add_when_started(attached, error) == 0 &&
		    follow(attached, options, error) == 0)
			return &attached->target;
	}
	free_attached(&attached->target);
	return NULL;
}
