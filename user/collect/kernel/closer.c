/* SPDX-License-Identifier: MIT */
#include "collect/kernel/closer.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* The queue is a small pipe, which bounds the number of descriptors that wait to be closed. */
#define QUEUE_BYTES 4096

struct closer {
	int queue[2];
	pthread_t thread;
};

static void *drain(void *context)
{
	struct closer *closer = context;
	void *link;
	ssize_t bytes;

	while ((bytes = read(closer->queue[0], &link, sizeof(link))) != 0)
		if (bytes == sizeof(link))
			bpf_link__destroy(link);
	return NULL;
}

/* The new thread blocks all signals, because the main thread handles them. */
static int start_without_signals(struct closer *closer)
{
	sigset_t all, old;
	int number;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	number = pthread_create(&closer->thread, NULL, drain, closer);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return number;
}

struct closer *closer_new(struct error *error)
{
	struct closer *closer = calloc(1, sizeof(*closer));

	if (closer && pipe2(closer->queue, O_CLOEXEC) == 0) {
		int number = start_without_signals(closer);

		fcntl(closer->queue[1], F_SETPIPE_SZ, QUEUE_BYTES);
		if (number == 0)
			return closer;
		close(closer->queue[0]);
		close(closer->queue[1]);
		errno = number;
	}
	error_format_errno(error, "start a thread");
	free(closer);
	return NULL;
}

void closer_add(struct closer *closer, struct bpf_link *link)
{
	void *item = link;

	if (link && write(closer->queue[1], &item, sizeof(item)) != sizeof(item))
		bpf_link__destroy(link);
}

void closer_free(struct closer *closer)
{
	if (!closer)
		return;
	close(closer->queue[1]);
	pthread_join(closer->thread, NULL);
	close(closer->queue[0]);
	free(closer);
}
