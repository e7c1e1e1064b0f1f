/* SPDX-License-Identifier: MIT */
/*
 * A failure on its way up to the command that prints it. A function that takes a `struct error`
 * returns -1 or NULL after filling it with one line: the cause, then the remedy.
 */
#ifndef SPANBPF_BASE_ERROR_H
#define SPANBPF_BASE_ERROR_H

struct error {
	char message[1024];
};

/* Things that the user should know, though the work goes on. All zeros is none. */
struct warnings {
	struct error items[8];
	unsigned int count;
	unsigned int shown; /* by whoever prints them */
};

/* Unless it is there already, or there are too many. */
void warnings_add(struct warnings *warnings, const struct error *warning);

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* "cannot ACTION: what errno says", with a remedy where errno suggests one. */
void error_format_errno(struct error *error, const char *action, ...) PRINTF_LIKE(2, 3);
/* Puts "CONTEXT: " before the message. */
void error_format_prefix(struct error *error, const char *context, ...) PRINTF_LIKE(2, 3);

/* Macros, so that the compiler and the analyzer see the -1. */
#define error_set(...) (error_format(__VA_ARGS__), -1)
#define error_from_errno(...) (error_format_errno(__VA_ARGS__), -1)
#define error_prefix(...) (error_format_prefix(__VA_ARGS__), -1)
#define error_no_memory(error) \
	error_set(error, "out of memory; free some, or use a smaller profile")

#endif
