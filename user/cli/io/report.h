/* SPDX-License-Identifier: MIT */
/* Prints a command's failures and losses on standard error. */
#ifndef SPANBPF_CLI_IO_REPORT_H
#define SPANBPF_CLI_IO_REPORT_H

#include "base/log.h"
#include "profile/profile.h"

/* These print a message and return the exit status: 1 for a failure, and 2 for wrong usage. */
int report_failure(const struct error *error);
int report_usage(const char *format, ...) PRINTF_LIKE(1, 2);

/* Prints those that have not been shown yet. */
void report_warnings(struct warnings *warnings);
void report_losses(const struct profile *profile);

#endif
