/* SPDX-License-Identifier: MIT */
/* Passes a descriptor along with some bytes over a Unix socket. */
#ifndef SPANBPF_OS_DESCRIPTOR_PASSING_H
#define SPANBPF_OS_DESCRIPTOR_PASSING_H

#include <stdbool.h>
#include <sys/types.h>
#include <sys/uio.h>

/* As sendmsg, with no SIGPIPE. The descriptor goes with the first byte, unless it is -1. */
ssize_t send_with_descriptor(int socket, struct iovec *parts, size_t count, int descriptor,
			     int flags);
/*
 * Waits for that many bytes, and returns false if they never come. If `*descriptor` is -1 and one
 * has come with them, it is stored there.
 */
bool receive_whole(int socket, void *bytes, size_t size, int *descriptor);

#endif
