/* SPDX-License-Identifier: MIT */
/* Reads a saved profile one window at a time, whether it is JSON or folded stacks. */
#ifndef SPANBPF_FORMAT_READ_READ_H
#define SPANBPF_FORMAT_READ_READ_H

#include "format/read/request.h"

/* Closes the descriptor, even on failure. A file that holds no window is an error. */
int read_windows(int descriptor, struct read_request *request, struct error *error);

#endif
