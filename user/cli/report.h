/* SPDX-License-Identifier: MIT */
/* Everything that goes to standard error: one line each, with users' text made harmless. */
#ifndef SPANBPF_CLI_REPORT_H
#define SPANBPF_CLI_REPORT_H

#include "profile/profile.h"

void report_note(const char *format, ...) PRINTF_LIKE(1, 2);
/* These return the exit status: 1 and 2. */
int report_failure(const struct error *error);
int report_usage(const char *format, ...) PRINTF_LIKE(1, 2);

void report_losses(const struct profile *profile);

#endif
