/* SPDX-License-Identifier: MIT */
/* How a program came to a session's notice. */
#ifndef SPANBPF_COLLECT_ARRIVAL_H
#define SPANBPF_COLLECT_ARRIVAL_H

enum arrival {
	ARRIVAL_NAMED,	    /* the user named it, and the first window starts at its attach */
	ARRIVAL_ANNOUNCED,  /* it is waiting for the loader, before its first span */
	ARRIVAL_FOUND,	    /* it was already running when the session began */
	ARRIVAL_HEIR,	    /* BPF has been watching it under the PID of an ancestor */
	ARRIVAL_EXEC,	    /* it began during the session, so its first calls were missed */
	ARRIVAL_DESCENDANT, /* the same, but `run` found it by a search and may pass it over */
};

#endif
