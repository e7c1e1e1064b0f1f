/* SPDX-License-Identifier: MIT */
/*
 * A program can profile itself, with no loader and no rights. Link it with both archives:
 *
 *   cc app.c libspanbpf_self.a libspanbpf.a -pthread -lm
 *
 * Any thread may call these, but not from a signal handler. A loader may be attached meanwhile. A
 * program linked this way also profiles itself from start to exit if SPANBPF_OUTPUT names a file.
 */
#ifndef SPANBPF_SELF_H
#define SPANBPF_SELF_H

#ifdef SPANBPF_DISABLE

#define spanbpf_self_start() (-1)
#define spanbpf_self_json() ((char *)0)
#define spanbpf_self_stop() ((void)0)

#else

#ifdef __cplusplus
extern "C" {
#endif

/* Turns spans on, and returns 0; or -1 with errno. If they are on already, the profile goes on. */
int spanbpf_self_start(void);
/*
 * Returns one window of JSON for all the time since the start, which the caller frees. After a stop
 * it is the profile up to the stop. Returns NULL, with errno, if there has been no start.
 */
char *spanbpf_self_json(void);
/* Turns spans off again. The next start begins a new profile. */
void spanbpf_self_stop(void);

#ifdef __cplusplus
}
#endif

#endif /* SPANBPF_DISABLE */

#endif
