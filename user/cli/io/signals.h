/* SPDX-License-Identifier: MIT */
/* The signals that end or steer a collection, as a descriptor to poll. */
#ifndef SPANBPF_CLI_IO_SIGNALS_H
#define SPANBPF_CLI_IO_SIGNALS_H

#include "base/error.h"

#include <signal.h>
#include <stdbool.h>

struct signals {
	int descriptor;
	sigset_t old_mask;
};

/* Blocks them for good, so call it before any thread starts. Writes then fail instead of killing.
 */
int signals_open(struct signals *signals, struct error *error);
void signals_close(struct signals *signals);

/* The next pending signal, or 0. One `from_terminal` went to the whole process group. */
int signals_next(struct signals *signals, bool *from_terminal);
bool signal_means_stop(int number);
/* Lets those that mean stop kill the loader again. */
void signals_allow_stop(void);

#endif
