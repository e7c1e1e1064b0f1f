/* SPDX-License-Identifier: MIT */
/* The agent's directories, which are used through their descriptors. */
#ifndef SPANBPF_AGENT_SYSTEM_DIRECTORY_H
#define SPANBPF_AGENT_SYSTEM_DIRECTORY_H

#include "base/error.h"

#include <dirent.h>
#include <sys/types.h>

/* Returns a stream for readdir and closedir, or NULL. */
DIR *directory_list(int directory);
int directory_give(int directory, uid_t uid, gid_t gid, struct error *error);

#endif
