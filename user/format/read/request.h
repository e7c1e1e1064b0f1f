/* SPDX-License-Identifier: MIT */
/* What the caller of read_windows asks for, and what the readers report back. */
#ifndef SPANBPF_FORMAT_READ_REQUEST_H
#define SPANBPF_FORMAT_READ_REQUEST_H

#include "profile/profile.h"

struct read_request {
	/* Called for each window. It may change the window, which the reader frees afterwards. */
	int (*take)(struct profile *window, void *context, struct error *error);
	void *context;
	int64_t folded_unit_nanos; /* what a value of 1 stands for in a folded file */

	/* The reader sets these. */
	size_t windows;
	size_t cut_line; /* where the last window begins, if it was cut short; or 0 */
};

#endif
