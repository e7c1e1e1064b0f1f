/* SPDX-License-Identifier: MIT */
/* A program's reading of its own arenas, with the loader's snapshot and arithmetic. */
#ifndef SPANBPF_SELF_OWN_PROFILE_H
#define SPANBPF_SELF_OWN_PROFILE_H

#include "base/error.h"

#include <stdio.h>

/* One thread at a time may use it. */
struct own_profile;

/* Turns spans on. Returns NULL on failure, with errno. */
struct own_profile *own_profile_start(struct error *error);
/* Takes the last snapshot, and turns spans off. It does nothing the second time. */
void own_profile_stop(struct own_profile *profile);
/* Call the stop first. Accepts NULL. */
void own_profile_free(struct own_profile *profile);
/* Writes one window, from the start to now or to the stop. */
int own_profile_write(struct own_profile *profile, FILE *out, struct error *error);

#endif
