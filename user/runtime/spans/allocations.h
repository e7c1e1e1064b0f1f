/* SPDX-License-Identifier: MIT */
/* Adds a program's allocations to the span that is open, for --alloc. */
#ifndef SPANBPF_RUNTIME_SPANS_ALLOCATIONS_H
#define SPANBPF_RUNTIME_SPANS_ALLOCATIONS_H

#include <spanbpf/alloc_link.h>

/* Has libspanbpf_alloc call the runtime. The arguments are NULL if that library is not loaded. */
void spanbpf_link_allocations(struct alloc_link *link, const struct alloc_services *services);

#endif
