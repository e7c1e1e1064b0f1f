/* SPDX-License-Identifier: MIT */
#include "net/history/ranges.h"

#define IN_RANGE " AND end_nanos > ? AND start_nanos < ?"

static void list_roots(struct database *database, const struct range *range, struct row_list *rows)
{
	sqlite3_stmt *query =
		range->is_latest
			? database_query(database,
					 "SELECT " ROW_COLUMNS
					 " FROM windows WHERE parent IS NULL AND target = ?"
					 " ORDER BY start_nanos DESC LIMIT 1",
					 "t", range->target)
			: database_query(database,
					 "SELECT " ROW_COLUMNS " FROM windows WHERE parent IS NULL"
					 " AND target = coalesce(?, target)" IN_RANGE,
					 "tii", range->target, range->from_unix_nanos,
					 range->to_unix_nanos);

	rows_list(database, query, rows);
}

static bool sticks_out(const struct row *row, const struct range *range)
{
	return row->start_unix_nanos < range->from_unix_nanos ||
	       row->end_unix_nanos > range->to_unix_nanos;
}

/* A sum that has calls from outside the range must be split. After those, the longest comes first.
 */
static size_t next_to_split(const struct row_list *rows, const struct range *range)
{
	size_t longest = rows->count;
	int64_t longest_nanos = -1;

	for (size_t index = 0; index < rows->count; index++) {
		const struct row *row = &rows->items[index];

		if (row->has_parts && sticks_out(row, range))
			return index;
		if (row->has_parts &&
		    row->end_unix_nanos - row->start_unix_nanos >= longest_nanos) {
			longest_nanos = row->end_unix_nanos - row->start_unix_nanos;
			longest = index;
		}
	}
	return longest;
}

static size_t packed_bytes(const struct row_list *rows)
{
	size_t bytes = 0;

	for (size_t index = 0; index < rows->count; index++)
		bytes += rows->items[index].packed_size;
	return bytes;
}

/* A part is older than its sum. Asking for that keeps a damaged file from making a circle. */
static void split_sums(struct database *database, const struct range *range, struct row_list *rows)
{
	for (size_t index;
	     !database->has_failed && (index = next_to_split(rows, range)) < rows->count;) {
		struct row sum = rows->items[index];
		size_t count = rows->count;

		rows_list(database,
			  database_query(database,
					 "SELECT " ROW_COLUMNS
					 " FROM windows WHERE parent = ? AND id < parent" IN_RANGE,
					 "iii", sum.id, range->from_unix_nanos,
					 range->to_unix_nanos),
			  rows);
		if (!sticks_out(&sum, range) &&
		    (rows->count - 1 > range->rows_max ||
		     packed_bytes(rows) - sum.packed_size > range->packed_bytes_max)) {
			rows->count = count;
			return;
		}
		rows->items[index] = rows->items[--rows->count];
	}
}

void ranges_read(struct database *database, const struct range *range, struct window_list *list,
		 struct damage *damage)
{
	struct row_list rows = { 0 };
	size_t count = list->count;

	do {
		window_list_cut(list, count);
		rows.count = 0;
		list_roots(database, range, &rows);
		if (!range->is_latest)
			split_sums(database, range, &rows);
	} while (rows.count && !rows_load(database, rows.items, rows.count, list, damage));
	free(rows.items);
}

void ranges_read_annotations(struct database *database, const struct range *range,
			     struct annotations *annotations)
{
	rows_list_annotations(database,
			      database_query(database,
					     "SELECT " ANNOTATION_COLUMNS
					     " FROM annotations WHERE window IS NULL AND target = ?"
					     " AND start_nanos BETWEEN ? AND ?",
					     "tii", range->target, range->from_unix_nanos,
					     range->to_unix_nanos),
			      annotations);
}
