/* SPDX-License-Identifier: MIT */
/*
 * The loader's side of an ELF helper: it starts the process, asks it for tables, and ends it if it
 * takes too long. protocol.h says why there is a helper, and what the messages hold.
 */
#ifndef SPANBPF_CODE_HELPER_HELPER_H
#define SPANBPF_CODE_HELPER_HELPER_H

#include "base/error.h"
#include "code/helper/protocol.h"

#include <stdbool.h>

/* The memory of a helper that reads tables. It also bounds the tables kept for one process. */
#define HELPER_TABLES_MIB 512

/* Work that cannot wait for a slow answer. It must not use any helper. */
struct chore {
	void (*run)(void *context); /* or NULL */
	void *context;
};

/* The process starts at the first request, and again at the next request after it has ended. */
struct helper {
	int memory_mib, timeout_seconds; /* the time is for one request */
	struct warnings *warnings;	 /* told if the helper dies between requests; or NULL */
	/* Returns a descriptor, or -1, for a file that the helper asks for. It may be NULL. */
	int (*open_file)(void *context, const char *path);
	void *context;
	struct chore while_waiting;
	bool is_running;
	int socket, pidfd;
};

struct helper_request {
	enum request_kind kind;
	int file; /* or -1 */
	const void *bytes;
	size_t size;
	size_t answer_bytes_max;
};

struct helper_answer {
	void *bytes; /* the caller frees them */
	size_t size;
	bool is_not_code; /* set on failure, if the file is no executable or library at all */
};

struct helper helper_for_tables(struct warnings *warnings);
struct helper helper_for_places(struct warnings *warnings);
struct helper helper_for_unwinding(struct warnings *warnings);

int helper_ask(struct helper *helper, const struct helper_request *request,
	       struct helper_answer *answer, struct error *error);
/* Asks for one table of a file, which may have any size up to the helper's memory. */
int helper_read_table(struct helper *helper, enum request_kind kind, int file,
		      struct helper_answer *answer, struct error *error);
/* Ends a helper whose table failed the caller's checks. Fills the error, and returns -1. */
int helper_reject(struct helper *helper, struct error *error);
/* Returns false if the helper has not been started, or has died since its last request. */
bool helper_is_alive(struct helper *helper);
void helper_stop(struct helper *helper);

#endif
