/* SPDX-License-Identifier: MIT */
/* Turns the kernel's events into history, blame and slow calls. */
#ifndef SPANBPF_COLLECT_CAUSES_EVENTS_H
#define SPANBPF_COLLECT_CAUSES_EVENTS_H

#include "collect/tracee/tracee.h"

/* Takes those that wait in the watcher. The tracees must know every node that they name. */
int events_apply(struct collector *collector, struct error *error);

#endif
