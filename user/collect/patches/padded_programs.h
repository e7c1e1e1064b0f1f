/* SPDX-License-Identifier: MIT */
/* Patches running programs that were built with padding, and have the runtime inside. */
#ifndef SPANBPF_COLLECT_PATCHES_PADDED_PROGRAMS_H
#define SPANBPF_COLLECT_PATCHES_PADDED_PROGRAMS_H

#include "collect/arrival.h"
#include "collect/tracee/tracee.h"

struct padded_programs;

struct padded_programs *padded_programs_new(struct session_context *context, struct error *error);
/* Takes the patches out. */
void padded_programs_free(struct padded_programs *programs);

/* The state of one tracee. Start with all zeros. */
struct padded_program {
	struct padded_family *family; /* NULL unless it is being patched */
	uint64_t serial;	      /* of the last module that has been looked at */
};

/*
 * Call this while the tracee still has its family's files open. Only the program that the user
 * named must be fit for it; any other gets a warning.
 */
int padded_program_start(struct padded_programs *programs, struct padded_program *program,
			 struct tracee *tracee, enum arrival arrival, struct error *error);
/* Patches the modules that are new. Returns 1 if any had a function to patch, 0, or -1. */
int padded_program_update(struct padded_programs *programs, struct padded_program *program,
			  struct tracee *tracee, struct error *error);
void padded_program_stop(struct padded_program *program);
/* Takes the patches out of each family that is no longer counted. */
void padded_programs_tend(struct padded_programs *programs);
/* Fails if no function was ever patched. */
int padded_programs_check_result(const struct padded_programs *programs, struct error *error);

#endif
