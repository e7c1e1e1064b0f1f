/* SPDX-License-Identifier: MIT */
/*
 * What a blocked thread was waiting on: where the thread that held it up was, and what that one was
 * doing. It is kept by name, so it stays true when the tree is cut down or merged.
 */
#ifndef SPANBPF_PROFILE_BLAME_H
#define SPANBPF_PROFILE_BLAME_H

#include "base/quantity.h"
#include "base/words.h"

#define BLAME_ITEMS_MAX 32 /* past that, the smallest are added together as [other] */
#define SYSCALL_NAME_BYTES 32

enum activity {
	ACTIVITY_RUNNING,
	ACTIVITY_RUN_QUEUE,
	ACTIVITY_BLOCKED,
	ACTIVITY_KINDS
};

extern const char *const activity_names[ACTIVITY_KINDS];

struct blame {
	struct words *path; /* NULL outside any span */
	enum activity activity;
	char syscall[SYSCALL_NAME_BYTES]; /* that it was blocked in, or empty */
	double nanos;
};

/* All zeros is an empty one. The largest is first. */
struct blame_list {
	struct blame *items;
	size_t count, capacity;
};

/* The list takes its own hold of the path. Negative time takes away. */
int blame_add(struct blame_list *list, const struct blame *blame, struct error *error);
int blame_merge(struct blame_list *into, const struct blame_list *from, double factor,
		struct error *error);
void blame_release(struct blame_list *list);

struct blame_text {
	char text[sizeof(struct words_text) + 64];
};

/* "PUT > flush in fsync" */
struct blame_text blame_spell(const struct blame *blame);

#endif
