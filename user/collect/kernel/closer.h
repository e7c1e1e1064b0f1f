/* SPDX-License-Identifier: MIT */
/*
 * Removes uprobes on other threads. The kernel takes tens of milliseconds for each link, but many
 * multi-uprobe links can wait at the same time.
 */
#ifndef SPANBPF_COLLECT_KERNEL_CLOSER_H
#define SPANBPF_COLLECT_KERNEL_CLOSER_H

#include "base/error.h"

#include <stddef.h>

struct closer;

struct closer *closer_new(struct error *error);
/*
 * Calls `close_item` with a copy of the item, on another thread. With a NULL closer, or if no
 * thread can be had, calls it at once.
 */
void closer_add(struct closer *closer, void (*close_item)(void *item), void *item, size_t bytes);
/* Waits until every item is closed. */
void closer_free(struct closer *closer);

#endif
