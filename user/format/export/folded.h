/* SPDX-License-Identifier: MIT */
/* The stack of a folded line. */
#ifndef SPANBPF_FORMAT_EXPORT_FOLDED_H
#define SPANBPF_FORMAT_EXPORT_FOLDED_H

#include "profile/profile.h"

#include <stdio.h>

/* Writes "a;b;c". */
void folded_write_stack(FILE *out, const struct profile *profile, uint32_t index);

#endif
