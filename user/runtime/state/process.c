/* SPDX-License-Identifier: MIT */
#include "runtime/state/process.h"

struct runtime spanbpf_runtime;
struct process spanbpf_process;
