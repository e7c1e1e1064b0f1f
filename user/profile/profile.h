/* SPDX-License-Identifier: MIT */
/*
 * A profile is a tree of paths with its metadata. A path is a node of the tree: a span together
 * with the chain of spans around it. The profile owns everything that it points to.
 *
 * Path 0 is the root and has no values. A path's index never changes and is greater than its
 * parent's, so a backward loop reaches children before their parents. Adding a path may move
 * `paths`.
 */
#ifndef SPANBPF_PROFILE_PROFILE_H
#define SPANBPF_PROFILE_PROFILE_H

#include "base/key_table.h"
#include "profile/calls.h"
#include "profile/histogram.h"
#include "profile/lines.h"
#include "profile/metric.h"
#include "profile/source.h"

#define PROFILE_PATHS_MAX 4000000U
#define PROFILE_DEPTH_MAX 10000U
#define PROFILE_LOSS_CAUSES_MAX 256U

enum path_kind {
	PATH_SPAN,
	PATH_WAIT,
	PATH_RECORD, /* SPANBPF_RECORD: it has a total but no net time, and no sum includes it */
	PATH_SYSCALL,
	PATH_FRAME, /* a function in sampled stacks: its time is an estimate, and it has no calls */
	PATH_GROUP, /* a level that --group-by puts above the spans */
	PATH_KINDS
};

extern const char *const path_kind_names[PATH_KINDS];

/* What distinguishes a path from its siblings. The name need not be UTF-8 or end in NUL. */
struct path_identity {
	const char *bytes;
	size_t length;
	enum path_kind kind;
	struct words *labels;
	const struct source *source; /* or NULL */
};

struct path {
	/* Few profiles have the optional columns, so those are apart. path_value reads any column.
	 */
	quantity values[METRIC_FIRST_OPTIONAL];
	quantity *optional; /* NULL if they are all 0 */
	struct histogram histogram;
	struct notes *notes; /* NULL if it has none */
	char *name;	     /* UTF-8 */
	/* the name as shown: with the kind, and the labels that its parent lacks */
	char *title;
	struct words *labels;	     /* every label in force, including its ancestors' */
	const struct source *source; /* or NULL */
	struct lines *lines;	     /* NULL if it has none */
	uint64_t key;
	enum path_kind kind;
	uint32_t parent, first_child, next_sibling; /* 0 for none; siblings are in no order */
	uint32_t child_count, span_count;	    /* span_count omits frames and system calls */
	uint32_t depth;
	bool hidden; /* left out of every output, as are its children */
	/* BPF timed some of its calls, so a bin stands at the mean of its calls, not at its middle.
	 */
	bool has_mean_bins;
};

struct window {
	int64_t index;
	int64_t start_unix_nanos;
	int64_t duration_nanos; /* for merged windows, the time that any of them covers */
	int64_t merged;		/* how many windows were added up; 0 if the input did not say */
	int64_t gap_nanos; /* for merged windows, the time between them; JSON does not keep it */
};

static inline int64_t window_end(const struct window *window)
{
	quantity end =
		(quantity)window->start_unix_nanos + window->duration_nanos + window->gap_nanos;

	return end < INT64_MAX ? (int64_t)end : INT64_MAX;
}

struct calibration {
	double cycles_per_second; /* 0 if the profile has no calibration */
	/*
	 * The cost of a span whose parent has few children, or many; and the cost of a uprobe hit.
	 */
	double narrow_nanos, wide_nanos, trap_nanos;
	double untimed_nanos; /* the cost of a call that is only counted; 0 if unknown */
};

struct loss {
	char *cause;
	quantity count;
};

struct profile {
	struct path *paths;
	size_t path_count, path_capacity;
	struct key_table by_key;
	struct source_set sources;
	KEYED_ARRAY(struct words *)
	modules;	      /* for each that samples were in, its build id and path */
	unsigned int metrics; /* METRIC_BIT of each column that it has */
	bool has_histograms;
	bool has_findings; /* it was collected with --why; the findings themselves are made afresh
			    */
	/* No system call is taken for a wait for work, as the program may wait for locks in the
	 * same. */
	bool has_only_marked_waits;
	int64_t pid;   /* 0 if unknown or several */
	char *command; /* NULL if unknown or several */
	struct window window;
	struct calibration calibration;
	struct loss *losses;
	size_t loss_count, loss_capacity;
	quantity divisor;     /* what -n has divided the values by; otherwise 1 */
	quantity waits_nanos; /* the time that waits_leave_out has removed */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `child` */
#define profile_for_each_child(child, profile, parent)                     \
	for (uint32_t child = (profile)->paths[parent].first_child; child; \
	     child = (profile)->paths[child].next_sibling)
/* NOLINTEND(bugprone-macro-parentheses) */

struct profile *profile_new(struct error *error);
void profile_free(struct profile *profile);

/*
 * Returns the index of the child with this identity, and adds the child if it is new. Returns 0 on
 * failure. The stored name is the bytes after text_repair.
 */
uint32_t profile_child_as(struct profile *profile, uint32_t parent, struct path_identity identity,
			  struct error *error);
/* The same, but it first tries the path at `guess`, which may be any number. */
uint32_t profile_child_at(struct profile *profile, uint32_t parent, struct path_identity identity,
			  uint32_t guess, struct error *error);
/* Like profile_child_as, for a plain span with no labels of its own. */
uint32_t profile_child(struct profile *profile, uint32_t parent, const char *bytes, size_t length,
		       struct error *error);
struct path_identity path_identity(const struct path *path);
/* True if the two paths have the same names and kinds all the way up, whatever their labels. */
bool profile_same_but_for_labels(const struct profile *profile, uint32_t first, uint32_t second);

int profile_set_command(struct profile *profile, const char *command, struct error *error);
int profile_add_loss(struct profile *profile, const char *cause, quantity count,
		     struct error *error);
/* `module` is a build id in hexadecimal and a path. The profile takes its own reference. */
int profile_add_module(struct profile *profile, struct words *module, struct error *error);
int profile_add_modules_of(struct profile *into, const struct profile *from, struct error *error);
/* Copies everything but the paths from another profile. */
int profile_copy_metadata(struct profile *into, const struct profile *from, struct error *error);

/* Zeroes the values, notes, lines and losses, and keeps the paths, for the next window. */
void profile_clear(struct profile *profile);
/* Hides each path that has no calls and no time, in itself or below. */
void profile_hide_empty(struct profile *profile);
/* Divides the sums, errors, histograms and blame. Levels and maxima stay as they are. */
void profile_divide(struct profile *profile, quantity divisor);
/* The sum of a column over the outermost paths, without records. */
quantity profile_total(const struct profile *profile, enum metric metric);

static inline quantity path_value(const struct path *path, enum metric metric)
{
	if (metric < METRIC_FIRST_OPTIONAL)
		return path->values[metric];
	return path->optional ? path->optional[metric - METRIC_FIRST_OPTIONAL] : 0;
}

/* One more than the last column that the path has room for. */
static inline int path_width(const struct path *path)
{
	return path->optional ? METRIC_KINDS : METRIC_FIRST_OPTIONAL;
}

/* Gives the path room for the optional columns. Every path of a window that is being collected has
 * it. */
int path_widen(struct path *path, struct error *error);

/* The path must have room for the column. */
static inline quantity *path_column(struct path *path, enum metric metric)
{
	return metric < METRIC_FIRST_OPTIONAL ? &path->values[metric]
					      : &path->optional[metric - METRIC_FIRST_OPTIONAL];
}

/* Zeroes the columns whose METRIC_BIT is set. */
void path_zero(struct path *path, unsigned int columns);
/* Frees the optional columns and the histogram. */
void path_release_values(struct path *path);

/* Adds one path's values and histogram to another's. */
int path_add_values(struct path *into, const struct path *from, struct error *error);
/* Like path_add_values, and merges the notes and lines too. */
int path_add(struct path *into, const struct path *from, struct error *error);
/* The time that the path's calls took: its net time, or its total if it is a record. */
quantity path_call_nanos(const struct path *path);
bool path_is_empty(const struct path *path);
quantity path_percentile(const struct path *path, enum percentile percentile);

#endif
