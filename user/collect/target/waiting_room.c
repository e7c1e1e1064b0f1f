/* SPDX-License-Identifier: MIT */
#include "collect/target/waiting_room.h"

#include "base/now.h"
#include "os/background.h"

#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define HEARTBEAT_MILLIS 100
/* Each holds a descriptor. Any more wait in the socket's queue, where they get no heartbeat. */
#define VISITORS_MAX 256

struct waiting_room {
	char name[48];
	int listener, arrivals, closing;
	pthread_t thread;
	bool is_open;
	pthread_mutex_t lock;
	struct visitor visitors[VISITORS_MAX];
	size_t count;
};

struct waiting_room *waiting_room_new(struct error *error)
{
	struct waiting_room *room = calloc(1, sizeof(*room));
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	unsigned long long nonce = 0;
	int length;

	if (!room) {
		(void)error_no_memory(error);
		return NULL;
	}
	if (getrandom(&nonce, sizeof(nonce), GRND_NONBLOCK) != sizeof(nonce))
		nonce = (unsigned long long)clock_nanos(CLOCK_REALTIME);
	length = snprintf(room->name, sizeof(room->name), "spanbpf-%d-%016llx", getpid(), nonce);
	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", room->name);
	pthread_mutex_init(&room->lock, NULL);
	room->arrivals = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
	room->closing = eventfd(0, EFD_CLOEXEC);
	room->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (room->arrivals >= 0 && room->closing >= 0 && room->listener >= 0 &&
	    bind(room->listener, (struct sockaddr *)&address,
		 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)) == 0 &&
	    listen(room->listener, SOMAXCONN) == 0)
		return room;
	error_format_errno(error, "make a socket for the command's programs");
	waiting_room_free(room);
	return NULL;
}

const char *waiting_room_name(const struct waiting_room *room)
{
	return room->name;
}

/* The caller holds the lock. Returns false if nobody came in. */
static bool let_in(struct waiting_room *room)
{
	int connection =
		room->count < VISITORS_MAX ? accept4(room->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
	struct ucred peer = { 0 };

	if (connection < 0)
		return false;
	getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	room->visitors[room->count++] = (struct visitor){ connection, peer.pid };
	eventfd_write(room->arrivals, 1);
	return true;
}

/* A runtime that understands heartbeats has sent a byte. To an older one, a byte means "go on". */
static void send_heartbeats(const struct waiting_room *room)
{
	for (const struct visitor *each = room->visitors; each < room->visitors + room->count;
	     each++) {
		char byte;

		if (recv(each->connection, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 1)
			send(each->connection, &byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
	}
}

static void *attend(void *context)
{
	struct waiting_room *room = context;
	struct pollfd watched[] = { { room->closing, POLLIN, 0 }, { room->listener, POLLIN, 0 } };
	int64_t next_heartbeat = 0;

	while (!watched[0].revents) {
		bool is_stuck;

		pthread_mutex_lock(&room->lock);
		is_stuck = watched[1].revents && !let_in(room);
		if (clock_nanos(CLOCK_MONOTONIC) >= next_heartbeat) {
			next_heartbeat =
				clock_nanos(CLOCK_MONOTONIC) + HEARTBEAT_MILLIS * NANOS_PER_MILLI;
			send_heartbeats(room);
		}
		pthread_mutex_unlock(&room->lock);
		/* With no room or no descriptor, the listener stays readable. */
		poll(watched, is_stuck ? 1 : 2, is_stuck ? 1 : HEARTBEAT_MILLIS);
	}
	return NULL;
}

int waiting_room_open(struct waiting_room *room, struct error *error)
{
	room->is_open = background_start(&room->thread, attend, room) == 0;
	return room->is_open ? 0 : error_from_errno(error, "start a thread");
}

void waiting_room_close(struct waiting_room *room)
{
	if (room->is_open) {
		eventfd_write(room->closing, 1);
		pthread_join(room->thread, NULL);
	}
	room->is_open = false;
}

void waiting_room_free(struct waiting_room *room)
{
	if (!room)
		return;
	waiting_room_close(room);
	while (room->count)
		waiting_room_dismiss_first(room);
	close(room->listener);
	close(room->arrivals);
	close(room->closing);
	pthread_mutex_destroy(&room->lock);
	free(room);
}

int waiting_room_descriptor(const struct waiting_room *room)
{
	return room->arrivals;
}

bool waiting_room_first(struct waiting_room *room, struct visitor *visitor)
{
	bool has_one;

	pthread_mutex_lock(&room->lock);
	has_one = room->count || (!room->is_open && let_in(room));
	*visitor = room->visitors[0];
	pthread_mutex_unlock(&room->lock);
	return has_one;
}

void waiting_room_dismiss_first(struct waiting_room *room)
{
	pthread_mutex_lock(&room->lock);
	close(room->visitors[0].connection);
	memmove(room->visitors, room->visitors + 1, --room->count * sizeof(*room->visitors));
	eventfd_read(room->arrivals, &(eventfd_t){ 0 });
	pthread_mutex_unlock(&room->lock);
}

bool visitor_has_left(const struct visitor *visitor)
{
	return poll(&(struct pollfd){ .fd = visitor->connection, .events = POLLRDHUP }, 1, 0) > 0;
}
