/* SPDX-License-Identifier: MIT */
/*
 * A process's memory mappings, and the files behind them. The list is read once, and then handed to
 * everything that searches it, so that all of them see the same mappings.
 */
#ifndef SPANBPF_OS_PROCESS_MAPPINGS_H
#define SPANBPF_OS_PROCESS_MAPPINGS_H

#include "os/process.h"

struct mapping {
	uint64_t start, end, offset;
	uint64_t device, inode;
	bool shared, writable, executable;
	const char *name; /* points into the list's text */
};

/* A zeroed struct is an empty list. The mappings are in order of address. */
struct mapping_list {
	struct mapping *items;
	size_t count, capacity;
	char *text;
};

/*
 * Returns 1 if the list is complete, or -1. Returns 0 if the handle's program or thread went away
 * meanwhile: the list may then be cut short, or be another program's. Release the list in any case.
 */
int mapping_list_read(struct mapping_list *list, const struct process_handle *process,
		      struct error *error);
/* The same, but a program that went away is a failure too. Returns 0 or -1. */
int mapping_list_require(struct mapping_list *list, const struct process_handle *process,
			 struct error *error);
/* Fails if the process is a 32-bit program, all of whose addresses are below 4 GiB. */
int mapping_list_check_width(const struct mapping_list *list, const struct process_handle *process,
			     struct error *error);
void mapping_list_release(struct mapping_list *list);

#endif
