/* SPDX-License-Identifier: MIT */
/*
 * A `struct error` carries a failure up to the command that prints it. A function that takes one
 * and fails writes a single line into it, the cause and then the remedy, and returns -1 or NULL.
 */
#ifndef SPANBPF_BASE_ERROR_H
#define SPANBPF_BASE_ERROR_H

struct error {
	char message[1024];
};

/* Problems that the user should know of, but that do not stop the work. Start with all zeros. */
struct warnings {
	struct error items[8];
	unsigned int count;
	unsigned int shown; /* how many are printed already; the code that prints advances it */
};

/* Does nothing if the list already has the same message, or is full. */
void warnings_add(struct warnings *warnings, const struct error *warning);

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Writes "cannot ACTION: strerror(errno)", and a remedy if errno suggests one. Keeps errno. */
void error_format_errno(struct error *error, const char *action, ...) PRINTF_LIKE(2, 3);
/* Puts "CONTEXT: " before the message. */
void error_format_prefix(struct error *error, const char *context, ...) PRINTF_LIKE(2, 3);

/*
 * These fill the error and yield -1. They are macros so that the compiler and analyzer see the -1.
 */
#define error_set(...) (error_format(__VA_ARGS__), -1)
#define error_from_errno(...) (error_format_errno(__VA_ARGS__), -1)
#define error_prefix(...) (error_format_prefix(__VA_ARGS__), -1)
#define error_no_memory(error) \
	error_set(error, "out of memory; free some, or use a smaller profile")

#endif
