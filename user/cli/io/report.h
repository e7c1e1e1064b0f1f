/* SPDX-License-Identifier: MIT */
/* How a command tells of failures and losses. */
#ifndef SPANBPF_CLI_IO_REPORT_H
#define SPANBPF_CLI_IO_REPORT_H

#include "base/log.h"
#include "profile/profile.h"

/* These return the exit status: 1 and 2. */
int report_failure(const struct error *error);
int report_usage(const char *format, ...) PRINTF_LIKE(1, 2);

void report_losses(const struct profile *profile);

#endif
