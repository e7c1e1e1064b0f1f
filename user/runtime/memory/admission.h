/* SPDX-License-Identifier: MIT */
/* The limits on dynamic names and on the values of labels, which all threads share. */
#ifndef SPANBPF_RUNTIME_MEMORY_ADMISSION_H
#define SPANBPF_RUNTIME_MEMORY_ADMISSION_H

#include "runtime/state/thread.h"

/* Each returns true if the process has let that hash in, or does so now. */
bool spanbpf_admit_name(const struct thread *thread, uint64_t hash);
bool spanbpf_admit_label(const struct thread *thread, uint64_t key_hash, uint64_t hash);

#endif
