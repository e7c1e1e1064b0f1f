/* SPDX-License-Identifier: MIT */
/* Finds the user that the network process runs as. */
#ifndef SPANBPF_AGENT_SYSTEM_ACCOUNT_H
#define SPANBPF_AGENT_SYSTEM_ACCOUNT_H

#include "base/error.h"

#include <sys/types.h>

struct account {
	uid_t uid;
	gid_t gid;
};

/* `name` is a user's name or number. Root is refused. */
int account_find(struct account *account, const char *name, struct error *error);

#endif
