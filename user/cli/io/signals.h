/* SPDX-License-Identifier: MIT */
/* Delivers signals, such as Ctrl-C, through a descriptor that a command can poll. */
#ifndef SPANBPF_CLI_IO_SIGNALS_H
#define SPANBPF_CLI_IO_SIGNALS_H

#include "base/error.h"

#include <signal.h>
#include <stdbool.h>

struct signals {
	int descriptor;
	/* The mask from before signals_open, for a child process to restore. */
	sigset_t old_mask;
};

/*
 * Blocks the signals for the rest of the process's record. Threads inherit the mask, so call this
 * before any thread starts. SIGPIPE is among them, so a write to a closed pipe fails with EPIPE.
 */
int signals_open(struct signals *signals, struct error *error);
void signals_close(struct signals *signals);

/*
 * Returns the next pending signal, or 0. `from_terminal` is set if the terminal sent it, in which
 * case the rest of the process group has received it too.
 */
int signals_next(struct signals *signals, bool *from_terminal);
bool signal_means_stop(int number);
/* Unblocks the signals for which signal_means_stop is true, so that they end the loader again. */
void signals_allow_stop(void);

#endif
