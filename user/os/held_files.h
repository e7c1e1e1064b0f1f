/* SPDX-License-Identifier: MIT */
/*
 * The workers of a server all map the same files. The loader holds each such file through one
 * descriptor, however many processes it holds it for. Any thread may call these functions.
 */
#ifndef SPANBPF_OS_HELD_FILES_H
#define SPANBPF_OS_HELD_FILES_H

/*
 * Takes over a read-only descriptor, and returns it or an earlier one for the same file. Its
 * position is shared, so read it with pread. A negative descriptor is returned as it is.
 */
int held_file_add(int descriptor);
/* Closes the descriptor when its last holder drops it. One that was never added is just closed. */
void held_file_drop(int descriptor);

#endif
