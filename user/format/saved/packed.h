/* SPDX-License-Identifier: MIT */
/*
 * A window as compact bytes, for the agent's own processes and memory. It has all that JSON has,
 * in a fifth of the room, and is read ten times as fast. It is never saved, so it has no version.
 */
#ifndef SPANBPF_FORMAT_SAVED_PACKED_H
#define SPANBPF_FORMAT_SAVED_PACKED_H

#include "base/blob.h"
#include "profile/profile.h"

/* Leaves out hidden paths. Both give NULL on failure. */
struct blob *packed_write(const struct profile *window, struct error *error);
struct profile *packed_read(const struct blob *packed, struct error *error);

#endif
