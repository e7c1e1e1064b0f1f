/* SPDX-License-Identifier: MIT */
/* Draws the screen of `top`: a title, the rows that fit, and a last line for help or a message. */
#ifndef SPANBPF_CLI_TOP_TOP_DRAW_H
#define SPANBPF_CLI_TOP_TOP_DRAW_H

#include "cli/top/top_view.h"

/* Scrolls the view so that its selected row is visible. Returns the number of rows that fit. */
size_t top_draw(struct top_view *view, pid_t pid);

#endif
