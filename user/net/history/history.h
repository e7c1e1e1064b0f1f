/* SPDX-License-Identifier: MIT */
/*
 * The past windows of every target, in a file that outlasts the agent. While the file cannot be
 * written, they wait in memory, and requests read both. Any thread may call these functions.
 */
#ifndef SPANBPF_NET_HISTORY_HISTORY_H
#define SPANBPF_NET_HISTORY_HISTORY_H

#include "base/words.h"
#include "net/history/ranges.h"
#include "net/history/shelves.h"

void history_init(struct history *history);
void history_release(struct history *history);
/* Takes over the descriptor, and makes it the process's current directory. */
void history_use_directory(struct history *history, int directory);
/* With a `bytes_max` of 0 nothing is kept, and the file is left as it is. */
void history_configure(struct history *history, const char *state_directory, int64_t age_nanos_max,
		       size_t bytes_max);
/* Call it about once a second. */
void history_tend(struct history *history);

/* Fails only if the memory will not take the window either. */
int history_add_window(struct history *history, const struct kept_window *window,
		       struct error *error);
int history_add_annotation(struct history *history, const char *target,
			   const struct annotation *annotation, struct error *error);

/* Adds the windows to the list, and sorts it. Unless `annotations` is NULL, adds those of no window
 * there. */
int history_read(struct history *history, const struct range *range, struct window_list *list,
		 struct annotations *annotations, struct error *error);
/* Adds the names of the targets that have windows, the latest first. Some may come twice. */
int history_list_targets(struct history *history, struct words **names, struct error *error);
struct history_state history_state(struct history *history);

#endif
