/* SPDX-License-Identifier: MIT */
/* Reads saved windows, one at a time, from any of the forms in which people have them. */
#ifndef SPANBPF_FORMAT_READ_READ_H
#define SPANBPF_FORMAT_READ_READ_H

#include "format/read/input.h"
#include "profile/profile.h"

struct read_request {
	/* Called for each window, which it may change and which is freed afterwards. */
	int (*take)(struct profile *window, void *context, struct error *error);
	void *context;
	int64_t folded_unit_nanos; /* what a 1 in a folded file stands for */

	/* Results. */
	size_t windows;
	size_t cut_line; /* where a last window that was cut short begins, or 0 */
};

/* Takes over the descriptor. A file that holds no window is an error. */
int read_windows(int descriptor, struct read_request *request, struct error *error);

/* One for each kind of input; read_windows chooses. */
int json_read(struct input *input, struct read_request *request, struct error *error);

int folded_read(struct input *input, struct read_request *request, struct error *error);
bool folded_is_line(const char *line, size_t length);

#endif
