/* SPDX-License-Identifier: MIT */
/* Fetches debug files from the servers in DEBUGINFOD_URLS. The client library brings HTTP and TLS
 * with it, so it is loaded only when it is used, and never by root. */
#ifndef SPANBPF_CODE_SYMBOL_STORES_DEBUGINFOD_H
#define SPANBPF_CODE_SYMBOL_STORES_DEBUGINFOD_H

#include "base/error.h"

#include <stdbool.h>

/* All zeros, with `warnings`, is a client that has not been used yet. */
struct debuginfod {
	struct warnings *warnings;
	bool has_tried;
	void *library, *client;
};

bool debuginfod_is_configured(void);
/* Returns a descriptor, or -1. Anything but a file that no server has gives a warning. */
int debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id);
void debuginfod_release(struct debuginfod *debuginfod);

#endif
