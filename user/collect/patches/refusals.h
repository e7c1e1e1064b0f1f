/* SPDX-License-Identifier: MIT */
/* Sums up, for a warning, the chosen functions of one module that get no patch. */
#ifndef SPANBPF_COLLECT_PATCHES_REFUSALS_H
#define SPANBPF_COLLECT_PATCHES_REFUSALS_H

#include "code/files/modules.h"

/* Start with all zeros. */
struct refusals {
	size_t count;
	const struct symbol *example;
	const char *reason;
};

/* Does nothing if the reason is NULL, or for the code at which a program starts. */
void refusals_add(struct refusals *refusals, const struct symbol *symbol, const char *reason);
/* Returns false if there are none. */
bool refusals_describe(const struct refusals *refusals, const struct module *module,
		       struct error *warning);

#endif
