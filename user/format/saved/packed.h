/* SPDX-License-Identifier: MIT */
/*
 * A window as compact bytes, for the agent's own processes and its history. It has all that JSON
 * has, in a fifth of the room, and is read ten times as fast.
 *
 * The history saves it, with the numbers of enum metric, path_kind, activity and step_kind. A
 * change to the layout or to those numbers needs a new HISTORY_VERSION, and a reader for the old
 * one.
 */
#ifndef SPANBPF_FORMAT_SAVED_PACKED_H
#define SPANBPF_FORMAT_SAVED_PACKED_H

#include "base/blob.h"
#include "profile/profile.h"

/* Leaves out hidden paths. Both give NULL on failure. */
struct blob *packed_write(const struct profile *window, struct error *error);
struct profile *packed_read(const struct blob *packed, struct error *error);

#endif
