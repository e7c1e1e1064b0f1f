/* SPDX-License-Identifier: MIT */
/* Puts the terminal in full-screen mode, and restores it however the loader ends. */
#ifndef SPANBPF_CLI_TOP_TERMINAL_H
#define SPANBPF_CLI_TOP_TERMINAL_H

#include "base/error.h"

#include <curses.h>
#include <sys/types.h>

struct terminal {
	SCREEN *screen;
	pid_t keeper; /* a child that restores the terminal if the loader crashes or is killed */
	int keeper_pipe;
};

int terminal_open(struct terminal *terminal, struct error *error);
void terminal_close(struct terminal *terminal);
/* Call this on SIGWINCH. */
void terminal_resize(void);

#endif
