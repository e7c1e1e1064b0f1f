/* SPDX-License-Identifier: MIT */
/* The USDT probes in one of a program's files, apart from those of spanbpf's own runtime. */
#ifndef SPANBPF_CODE_USDT_USDT_SITES_H
#define SPANBPF_CODE_USDT_USDT_SITES_H

#include "code/files/module_tables.h"

/* A probe has a site for each place in the code where it fires. Addresses are those of the file. */
struct usdt_site {
	uint64_t address, semaphore; /* the second is 0 if the probe has none */
	const char *provider, *name;
	const char *operands; /* where the arguments are, as the assembler spells it */
};

/* All zeros is an empty list. */
struct usdt_sites {
	struct usdt_site *items;
	size_t count, capacity;
	void *table; /* the helper's answer, which holds the texts */
};

/* A file that cannot be read has no sites. */
int usdt_sites_read(struct usdt_sites *sites, struct modules *modules, struct module *module,
		    struct error *error);
/* Checks an answer to REQUEST_USDT, and takes over its bytes. Returns 1, or 0 if it is malformed,
 * or -1. */
int usdt_sites_take_table(struct usdt_sites *sites, struct helper_answer answer,
			  struct error *error);
void usdt_sites_release(struct usdt_sites *sites);

/* Compares with "provider:name". A dash stands for two underscores, as in DTrace's names. */
bool usdt_site_is(const struct usdt_site *site, const char *text, size_t length);

#endif
