/* SPDX-License-Identifier: MIT */
/*
 * The socket at which the programs under `spanbpf run` wait to be attached. A thread sends them
 * heartbeats, so that they wait for a loader that is busy, and not for one that is stopped.
 */
#ifndef SPANBPF_COLLECT_TARGET_WAITING_ROOM_H
#define SPANBPF_COLLECT_TARGET_WAITING_ROOM_H

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct waiting_room;

/* A program that has connected. It goes on when the connection is closed, if not before. */
struct visitor {
	int connection;
	pid_t pid;
};

/* Makes the socket. Programs can connect from then on. */
struct waiting_room *waiting_room_new(struct error *error);
const char *waiting_room_name(const struct waiting_room *room);
/* Starts the thread. Do that after the fork of the command. */
int waiting_room_open(struct waiting_room *room, struct error *error);
/* Stops the thread. waiting_room_first then also finds those that have not been let in. */
void waiting_room_close(struct waiting_room *room);
void waiting_room_free(struct waiting_room *room);

/* Readable while anyone is waiting. */
int waiting_room_descriptor(const struct waiting_room *room);
/* Gives the one who came first, who stays until dismissed. Returns false if there is none. */
bool waiting_room_first(struct waiting_room *room, struct visitor *visitor);
void waiting_room_dismiss_first(struct waiting_room *room);
/* Whether the program has stopped waiting, or has died. */
bool visitor_has_left(const struct visitor *visitor);

#endif
