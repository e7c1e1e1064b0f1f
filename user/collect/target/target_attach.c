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
/* After this many failures in a row, the program that an exec has started counts as missed. */
#define FAILURES_MAX 3

struct attached {
	struct target target;
	struct process_id id;
	struct family *family; /* with --follow-forks */
	struct error failure;  /* of the last try to add the program that it runs after an exec */
	unsigned int failures;
};

/* A process cannot be opened during an exec or an exit, so the next check tries again. */
static int add_next_program(struct attached *attached, struct error *error)
{
	struct target *target = &attached->target;
	enum added added =
		session_add(target->session, &attached->id, ARRIVAL_EXEC, &attached->failure);

	attached->failures = added == ADD_FAILED ? attached->failures + 1 : 0;
	if (attached->failures == FAILURES_MAX) {
		warnings_add(session_warnings(target->session), &attached->failure);
		return session_lose(target->session, LOSS_MISSED_PROCESSES, error);
	}
	return added > NOT_ADDED && attached->family
		       ? family_follow(attached->family, target->pid, added, error)
		       : 0;
}

static int tend(struct target *target, struct error *error)
{
	struct attached *attached = (struct attached *)target;
	bool has_ended = process_pidfd_has_ended(attached->id.pidfd);
	int others;

	if (session_check(target->session, error) ||
	    (!has_ended && !session_has(target->session, target->pid) &&
	     add_next_program(attached, error)))
		return -1;
	others = attached->family ? family_tend(attached->family, has_ended, error) : 0;
	target->ended = has_ended && !others;
	if (has_ended)
		target->descriptor = -1;
	return others < 0 ? -1 : 0;
}

static int finish(struct target *target, struct error *error)
{
	struct attached *attached = (struct attached *)target;

	return attached->family ? family_finish(attached->family, error) : 0;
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
static enum added add_when_started(struct attached *attached, struct error *error)
{
	for (int look = 1;; look++) {
		enum added added =
			session_add(attached->target.session, &attached->id, ARRIVAL_NAMED, error);

		if (added > NOT_ADDED)
			return added;
		if (!is_starting(attached) && (added == ADD_FAILED || look >= 2))
			return added == ADD_FAILED
				       ? added
				       : runtime_file_explain_absence(&attached->id, error);
		usleep(RETRY_MICROS);
	}
}

static int start(struct attached *attached, const struct session_options *options,
		 struct error *error)
{
	enum added added;

	attached->target.session = session_new(options, error);
	if (!attached->target.session)
		return -1;
	if (options->follow_forks) {
		attached->family = family_new(attached->target.session, false, error);
		if (!attached->family)
			return -1;
	}
	added = add_when_started(attached, error);
	if (added == ADD_FAILED)
		return -1;
	return attached->family
		       ? family_follow(attached->family, attached->target.pid, added, error)
		       : 0;
}

struct target *target_attach(pid_t pid, const struct session_options *options, struct error *error)
{
	struct attached *attached = calloc(1, sizeof(*attached));

	if (!attached) {
		(void)error_no_memory(error);
		return NULL;
	}
	attached->target = (struct target){
		.pid = pid, .tend = tend, .finish = finish, .free = free_attached
	};
	process_allow_many_descriptors();
	if (process_id_open(&attached->id, pid, error) == 0) {
		attached->target.descriptor = attached->id.pidfd;
		if (start(attached, options, error) == 0)
			return &attached->target;
	}
	free_attached(&attached->target);
	return NULL;
}
