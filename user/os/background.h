/* SPDX-License-Identifier: MIT */
/* Starts a thread for small work beside the loader's main loop. */
#ifndef SPANBPF_OS_BACKGROUND_H
#define SPANBPF_OS_BACKGROUND_H

#include <pthread.h>

/* The thread has a small stack, and blocks every signal. Returns 0, or -1 with errno. */
int background_start(pthread_t *thread, void *(*body)(void *), void *context);

#endif
