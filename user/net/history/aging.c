/* SPDX-License-Identifier: MIT */
#include "net/history/aging.h"

#define PARTS 4
/* A sum is removed as a whole, so none may be longer than this share of the history. */
#define SUMS_IN_HISTORY 12
/* Choosing what to remove reads every row, so it frees this share of the room at once. */
#define TRIM_SHARE 64
#define ANNOTATIONS_MAX 10000
#define BYTES_FOR_AN_ANNOTATION 2048

/* Makes the rows, which are roots in order of time, the parts of a new root. Returns its id, or 0.
 */
static int64_t add_up(struct database *database, struct aging *aging, const struct row *rows,
		      size_t count, int64_t level)
{
	struct window_list parts = { 0 };
	struct kept_window sum = { 0 };
	int64_t id = 0;

	if (rows_load(database, rows, count, &parts, &aging->damage))
		database_check(database, window_list_sum(&parts, &sum, &database->failure));
	if (sum.bytes && !database->has_failed) {
		id = rows_insert(database, &sum, level);
		database_run(database, "UPDATE windows SET has_parts = 1 WHERE id = ?", "i", id);
	}
	for (size_t index = 0; id && index < count; index++)
		database_run(database, "UPDATE windows SET parent = ? WHERE id = ?", "ii", id,
			     rows[index].id);
	window_list_release(&parts);
	kept_window_release(&sum);
	return id;
}

/* Adds up the roots before the latest window, if they are of one level. Returns true if it has. */
static bool carry(struct database *database, struct aging *aging, const char *target)
{
	struct row_list last = { 0 };
	bool fits;

	rows_list(
		database,
		database_query(database,
			       "SELECT * FROM (SELECT " ROW_COLUMNS
			       " FROM windows WHERE parent IS NULL AND target = ?"
			       " ORDER BY start_nanos DESC LIMIT ? OFFSET 1) ORDER BY start_nanos",
			       "ti", target, (int64_t)PARTS),
		&last);
	fits = last.count == PARTS &&
	       last.items[PARTS - 1].end_unix_nanos - last.items->start_unix_nanos <=
		       aging->age_nanos_max / SUMS_IN_HISTORY;
	for (size_t index = 1; fits && index < PARTS; index++)
		fits = last.items[index].level == last.items->level;
	fits = fits && add_up(database, aging, last.items, PARTS, last.items->level + 1);
	free(last.items);
	return fits;
}

void aging_add_window(struct database *database, struct aging *aging,
		      const struct kept_window *window)
{
	rows_insert(database, window, 0);
	while (aging->keeps_parts && carry(database, aging, window->target))
		continue;
}

void aging_add_annotation(struct database *database, struct aging *aging, const char *target,
			  const struct annotation *annotation)
{
	size_t room = aging->bytes_max / BYTES_FOR_AN_ANNOTATION + 1;

	rows_insert_annotation(database, 0, target, annotation);
	database_run(
		database,
		"DELETE FROM annotations WHERE rowid IN (SELECT rowid FROM annotations WHERE window IS NULL"
		" ORDER BY start_nanos DESC LIMIT -1 OFFSET ?)",
		"i", (int64_t)(room < ANNOTATIONS_MAX ? room : ANNOTATIONS_MAX));
	aging->evictions += database->has_failed ? 0 : sqlite3_changes(database->handle);
}

/* Each of the next three frees some room, or returns false. */

static bool remove_parts(struct database *database, int64_t now_unix_nanos, size_t bytes_wanted)
{
	struct row_list sums = { 0 };

	rows_list(
		database,
		database_query(
			database,
			"SELECT " ROW_COLUMNS " FROM windows WHERE has_parts"
			" ORDER BY 1.0 * (end_nanos - start_nanos) / max(? - start_nanos, 1) LIMIT 1024",
			"i", now_unix_nanos),
		&sums);
	for (size_t index = 0; index < sums.count && database_bytes(database) > bytes_wanted;
	     index++)
		rows_remove_parts(database, sums.items[index].id);
	free(sums.items);
	return sums.count;
}

/* A target's latest window is never joined. */
static bool join_roots(struct database *database, struct aging *aging, int64_t now_unix_nanos)
{
	sqlite3_stmt *query = database_query(
		database,
		"SELECT id, second FROM (SELECT id, start_nanos, lead(id) OVER later AS second,"
		" lead(end_nanos) OVER later AS second_end, lead(id, 2) OVER later AS third FROM windows"
		" WHERE parent IS NULL WINDOW later AS (PARTITION BY target ORDER BY start_nanos))"
		" WHERE third ORDER BY 1.0 * (second_end - start_nanos) / max(? - start_nanos, 1) LIMIT 1",
		"i", now_unix_nanos);
	struct row_list pair = { 0 };

	if (database_step(database, query))
		rows_list(database,
			  database_query(database,
					 "SELECT " ROW_COLUMNS
					 " FROM windows WHERE id IN (?, ?) ORDER BY start_nanos",
					 "ii", (int64_t)sqlite3_column_int64(query, 0),
					 (int64_t)sqlite3_column_int64(query, 1)),
			  &pair);
	sqlite3_reset(query);
	if (pair.count == 2)
		rows_remove_parts(database,
				  add_up(database, aging, pair.items, 2, pair.items->level));
	free(pair.items);
	return pair.count == 2;
}

/* The latest window of all stays, even if it alone is too large. */
static bool evict(struct database *database, struct aging *aging)
{
	database_run(
		database,
		"DELETE FROM windows WHERE id = (SELECT id FROM windows ORDER BY end_nanos LIMIT 1)"
		" AND (SELECT count(*) FROM windows) > 1",
		"");
	if (database->has_failed || !sqlite3_changes(database->handle))
		return false;
	aging->evictions++;
	return true;
}

void aging_trim(struct database *database, struct aging *aging, int64_t now_unix_nanos)
{
	int64_t oldest = now_unix_nanos - aging->age_nanos_max;
	size_t room = database_room(aging->bytes_max);

	database_run(
		database,
		"DELETE FROM windows WHERE parent IS NULL AND start_nanos < ?1 AND end_nanos < ?1",
		"i", oldest);
	database_run(database, "DELETE FROM annotations WHERE window IS NULL AND start_nanos < ?",
		     "i", oldest);
	while (database_bytes(database) > room &&
	       (remove_parts(database, now_unix_nanos, room - room / TRIM_SHARE) ||
		join_roots(database, aging, now_unix_nanos) || evict(database, aging)))
		continue;
	database_fit(database, aging->bytes_max);
}
