/* SPDX-License-Identifier: MIT */
/* What collecting needs of this machine. */
#ifndef SPANBPF_COLLECT_MACHINE_H
#define SPANBPF_COLLECT_MACHINE_H

#include "base/error.h"

#include <stddef.h>

struct machine_check {
	const char *name;
	/* Fills `finding` either way: on failure, with the cause and the remedy. */
	int (*run)(struct error *finding);
};

extern const struct machine_check machine_checks[];
extern const size_t machine_check_count;

/* Fails with the first check that does. */
int machine_is_ready(struct error *error);

#endif
