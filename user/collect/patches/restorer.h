/* SPDX-License-Identifier: MIT */
/*
 * A restorer is a process that takes one loader's patches out of one family. It does so when the
 * loader has ended, however that came about. It is told of each patch before that goes in.
 *
 * Several loaders may want the same function. So each restorer shares a lock on the family's table
 * of leases while its loader lives, and changes nothing until it holds that lock alone.
 */
#ifndef SPANBPF_COLLECT_PATCHES_RESTORER_H
#define SPANBPF_COLLECT_PATCHES_RESTORER_H

#include "code/patches/padding.h"
#include "os/process.h"

/* The loader runs itself again with this as argv[0]. */
#define RESTORER_NAME "spanbpf-unpatch"

/* The table and the process are the family's. Returns a socket to the new process, or -1. */
int restorer_start(int table, const struct process_handle *process, struct error *error);
int restorer_add_patches(int restorer, const struct padding_patch *patches, size_t count,
			 struct error *error);
/* Closes the socket. Returns when the patches are out, unless another loader still has some in. */
void restorer_finish(int restorer);

/* The main function of that process. */
_Noreturn void restorer_serve(void);

#endif
