/* SPDX-License-Identifier: MIT */
#include "net/history/backlog.h"

#include "base/now.h"
#include "net/history/ranges.h"

#include <stdlib.h>

/* Moves the oldest window from the memory to the disk. Returns 1 if there was one, 0 if not, or -1.
 */
static int move_window(struct history *history)
{
	struct database *memory = &history->memory.database;
	struct window_list windows = { 0 };
	struct row_list rows = { 0 };
	struct error error;
	int result = 0;

	database_begin(memory);
	rows_list(memory,
		  database_query(memory,
				 "SELECT " ROW_COLUMNS " FROM windows ORDER BY start_nanos LIMIT 1",
				 ""),
		  &rows);
	if (rows.count &&
	    rows_load(memory, rows.items, 1, &windows, &history->memory.aging.damage)) {
		shelves_begin_writing(history, &history->disk, windows.items->bytes);
		aging_add_window(&history->disk.database, &history->disk.aging, windows.items);
		result = shelves_trim_and_finish(history, &history->disk, &error) ? -1 : 1;
	}
	if (result > 0)
		database_run(memory, "DELETE FROM windows WHERE id = ?", "i", rows.items->id);
	window_list_release(&windows);
	free(rows.items);
	return shelves_finish(history, &history->memory, &error) ? -1 : result;
}

/* The same for the annotations of one target. */
static int move_annotations(struct history *history)
{
	struct database *memory = &history->memory.database;
	char target[TARGET_NAME_BYTES] = "";
	struct annotations annotations = { 0 };
	struct error error;
	sqlite3_stmt *query;
	int result = 0;

	database_begin(memory);
	query = database_query(memory,
			       "SELECT target FROM annotations WHERE window IS NULL LIMIT 1", "");
	if (database_step(memory, query))
		snprintf(target, sizeof(target), "%s", database_text(query, 0));
	ranges_read_annotations(memory,
				&(struct range){ .target = target,
						 .from_unix_nanos = INT64_MIN,
						 .to_unix_nanos = INT64_MAX },
				&annotations);
	if (annotations.count) {
		shelves_begin_writing(history, &history->disk, NULL);
		for (size_t index = 0; index < annotations.count; index++)
			aging_add_annotation(&history->disk.database, &history->disk.aging, target,
					     &annotations.items[index]);
		result = shelves_finish(history, &history->disk, &error) ? -1 : 1;
	}
	if (result > 0)
		database_run(memory, "DELETE FROM annotations WHERE window IS NULL AND target = ?",
			     "t", target);
	annotations_release(&annotations);
	return shelves_finish(history, &history->memory, &error) ? -1 : result;
}

bool backlog_catch_up(struct history *history)
{
	int moved = 0;

	if (clock_nanos(CLOCK_MONOTONIC) < history->next_try_nanos ||
	    !shelves_open_disk(history, 1))
		return false;
	while (backlog_is_waiting(history) && (moved = move_window(history)) > 0)
		continue;
	while (backlog_is_waiting(history) && moved >= 0 && (moved = move_annotations(history)) > 0)
		continue;
	if (moved < 0)
		return false;
	if (backlog_is_waiting(history)) {
		database_close(&history->memory.database);
		history->memory.bytes = 0;
	}
	return true;
}
