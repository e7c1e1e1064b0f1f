/* SPDX-License-Identifier: MIT */
#include "os/background.h"

#include <errno.h>
#include <signal.h>

#define STACK_BYTES (256UL << 10)

int background_start(pthread_t *thread, void *(*body)(void *), void *context)
{
	pthread_attr_t attributes;
	sigset_t all, old;
	int number;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	number = pthread_create(thread, &attributes, body, context);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_attr_destroy(&attributes);
	errno = number;
	return number ? -1 : 0;
}
