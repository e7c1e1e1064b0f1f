/* SPDX-License-Identifier: MIT */
/* The agent's directories, which are used through their descriptors. */
#ifndef SPANBPF_AGENT_SYSTEM_DIRECTORY_H
#define SPANBPF_AGENT_SYSTEM_DIRECTORY_H

#include <dirent.h>

/* Returns a stream for readdir and closedir, or NULL. */
DIR *directory_list(int directory);

#endif
