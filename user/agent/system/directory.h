/* SPDX-License-Identifier: MIT */
/* The agent's directories, which are used through their descriptors. */
#ifndef SPANBPF_AGENT_SYSTEM_DIRECTORY_H
#define SPANBPF_AGENT_SYSTEM_DIRECTORY_H

#include "base/error.h"

#include <dirent.h>
#include <sys/types.h>

/* Makes it if it is missing, and those above it. The descriptor, or -1. */
int directory_open(const char *path, mode_t mode, struct error *error);
/* For readdir and closedir; NULL on failure. */
DIR *directory_list(int directory);
int directory_give(int directory, uid_t uid, gid_t gid, struct error *error);

#endif
