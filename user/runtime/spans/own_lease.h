/* SPDX-License-Identifier: MIT */
/* The lease by which a program profiles itself. It needs no file, no thread and no system call. */
#ifndef SPANBPF_RUNTIME_SPANS_OWN_LEASE_H
#define SPANBPF_RUNTIME_SPANS_OWN_LEASE_H

#include <spanbpf/self_link.h>

extern __attribute__((visibility("hidden"))) const struct self_link spanbpf_own_link;

#endif
