/* SPDX-License-Identifier: MIT */
/*
 * Reads and writes single rows of a history's database.
 *
 * The windows form trees. A row is a window as it was collected, or the sum of a few neighbours,
 * which are its parts. A sum stays when its parts are removed. The roots together hold each call
 * once.
 */
#ifndef SPANBPF_NET_HISTORY_ROWS_H
#define SPANBPF_NET_HISTORY_ROWS_H

#include "net/history/database.h"
#include "net/history/kept.h"

/* The columns that rows_list reads. */
#define ROW_COLUMNS "id, target, level, has_parts, start_nanos, end_nanos, packed_size"

struct row {
	int64_t id, level, start_unix_nanos, end_unix_nanos;
	size_t packed_size;
	bool has_parts;
	char target[TARGET_NAME_BYTES];
};

/* Start with all zeros, and free `items`. */
struct row_list {
	struct row *items;
	size_t count, capacity;
};

/* Adds the rows of a query to the list. */
void rows_list(struct database *database, sqlite3_stmt *query, struct row_list *list);
/* Inserts a root. Returns its id. */
int64_t rows_insert(struct database *database, const struct kept_window *window, int64_t level);
void rows_remove_parts(struct database *database, int64_t id);

/* What rows_load has found wrong, and repaired. */
struct damage {
	int64_t rows, lost_rows; /* a lost one had neither parts nor a sum above it */
};

/*
 * Adds the rows' windows to the list. If one is damaged, it gives way to its parts or to the sum
 * above it, and the result is false: the caller must then choose its rows again.
 */
bool rows_load(struct database *database, const struct row *rows, size_t count,
	       struct window_list *list, struct damage *damage);

/* The columns that rows_list_annotations reads. */
#define ANNOTATION_COLUMNS "kind, start_nanos, end_nanos, count, amount, largest, subject, text"

void rows_list_annotations(struct database *database, sqlite3_stmt *query,
			   struct annotations *annotations);
/* An annotation with a `window` of 0 belongs to none. */
void rows_insert_annotation(struct database *database, int64_t window, const char *target,
			    const struct annotation *annotation);

#endif
