/* SPDX-License-Identifier: MIT */
/*
 * Writes messages to standard error. Any thread may call these functions. Each message is one line
 * that starts with "spanbpf: ", and control characters in it are escaped.
 */
#ifndef SPANBPF_BASE_LOG_H
#define SPANBPF_BASE_LOG_H

#include "base/error.h"

#include <stdarg.h>

void log_line(const char *format, ...) PRINTF_LIKE(1, 2);
void log_line_from(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/*
 * Logs a warning unless it is the same as `last`, and then stores it in `last`. This keeps a
 * failure that repeats from flooding the log.
 */
void log_if_new(struct error *last, const struct error *warning);

#endif
