/* SPDX-License-Identifier: MIT */
/* A profile's distinct names, numbered, for formats that list each once. */
#ifndef SPANBPF_FORMAT_NAMES_H
#define SPANBPF_FORMAT_NAMES_H

#include "profile/profile.h"

struct name_table {
	uint32_t *numbers;  /* by path, from 1; 0 for a hidden one */
	const char **names; /* by number; the profile owns them */
	size_t count;
};

/* Numbers the paths' titles; or their bare names, for a format that has labels of its own. */
int name_table_build(struct name_table *table, const struct profile *profile, bool with_labels,
		     struct error *error);
void name_table_release(struct name_table *table);

#endif
