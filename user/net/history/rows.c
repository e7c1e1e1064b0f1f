/* SPDX-License-Identifier: MIT */
#include "net/history/rows.h"

#include "base/array.h"

#include <zlib.h>

void rows_list(struct database *database, sqlite3_stmt *query, struct row_list *list)
{
	while (database_step(database, query)) {
		struct row row = { .id = sqlite3_column_int64(query, 0),
				   .level = sqlite3_column_int(query, 2),
				   .has_parts = sqlite3_column_int(query, 3),
				   .start_unix_nanos = sqlite3_column_int64(query, 4) & INT64_MAX,
				   .end_unix_nanos = sqlite3_column_int64(query, 5) & INT64_MAX,
				   .packed_size = (uint32_t)sqlite3_column_int64(query, 6) };

		snprintf(row.target, sizeof(row.target), "%s", database_text(query, 1));
		database_check(database, array_reserve(list->items, list->capacity, list->count + 1,
						       &database->failure));
		if (!database->has_failed)
			list->items[list->count++] = row;
	}
}

void rows_list_annotations(struct database *database, sqlite3_stmt *query,
			   struct annotations *annotations)
{
	while (database_step(database, query)) {
		struct annotation annotation = { .start_unix_nanos = sqlite3_column_int64(query, 1),
						 .end_unix_nanos = sqlite3_column_int64(query, 2),
						 .count = sqlite3_column_int(query, 3),
						 .amount = sqlite3_column_double(query, 4),
						 .largest = sqlite3_column_double(query, 5),
						 .subject = database_text(query, 6),
						 .text = database_text(query, 7) };

		for (; annotation.kind < ANNOTATION_KINDS; annotation.kind++)
			if (strcmp(annotation_kind_names[annotation.kind],
				   database_text(query, 0)) == 0)
				database_check(database, annotations_add(annotations, annotation,
									 &database->failure));
	}
}

void rows_insert_annotation(struct database *database, int64_t window, const char *target,
			    const struct annotation *annotation)
{
	database_run(database,
		     "INSERT INTO annotations(window, target, " ANNOTATION_COLUMNS
		     ") VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		     "ittiiiddtt", window, target, annotation_kind_names[annotation->kind],
		     annotation->start_unix_nanos, annotation->end_unix_nanos, annotation->count,
		     annotation->amount, annotation->largest, annotation->subject,
		     annotation->text);
}

/* SQLite checks its own structure, but not the values in it. */
static int64_t checksum_of(const struct kept_window *window)
{
	const int64_t numbers[] = { window->start_unix_nanos, window->end_unix_nanos,
				    (int64_t)window->packed_size };

	return (int64_t)crc32_z(crc32_z(0, (const Bytef *)numbers, sizeof(numbers)),
				(const Bytef *)window->bytes->bytes, window->bytes->size);
}

int64_t rows_insert(struct database *database, const struct kept_window *window, int64_t level)
{
	int64_t id;

	database_run(database,
		     "INSERT INTO windows(" ROW_COLUMNS ") VALUES (NULL, ?, ?, 0, ?, ?, ?)",
		     "tiiii", window->target, level, window->start_unix_nanos,
		     window->end_unix_nanos, (int64_t)window->packed_size);
	id = sqlite3_last_insert_rowid(database->handle);
	database_run(database, "INSERT INTO contents VALUES (?, ?, ?)", "iib", id,
		     checksum_of(window), window->bytes);
	for (size_t index = 0; index < window->annotations.count; index++)
		rows_insert_annotation(database, id, window->target,
				       &window->annotations.items[index]);
	return id;
}

void rows_remove_parts(struct database *database, int64_t id)
{
	database_run(database, "DELETE FROM windows WHERE parent = ?", "i", id);
	database_run(database, "UPDATE windows SET has_parts = 0 WHERE id = ?", "i", id);
}

static void repair(struct database *database, const struct row *row, struct damage *damage)
{
	int64_t parent =
		database_run(database, "SELECT parent FROM windows WHERE id = ?", "i", row->id);

	damage->rows++;
	damage->lost_rows += !row->has_parts && !parent;
	if (!row->has_parts && parent)
		rows_remove_parts(database, parent);
	database_run(database, "UPDATE windows SET parent = nullif(?, 0) WHERE parent = ?", "ii",
		     parent, row->id);
	database_run(database, "DELETE FROM windows WHERE id = ?", "i", row->id);
	/* Only a damaged index lists a row that its table lacks. */
	if (!database->has_failed && (row->has_parts || !parent) &&
	    !sqlite3_changes(database->handle)) {
		database->is_damaged = true;
		database_check(database, error_set(&database->failure, "its index is wrong"));
	}
}

/* Returns false if the window is damaged. Release it in any case. */
static bool load(struct database *database, const struct row *row, struct kept_window *window)
{
	sqlite3_stmt *query = database_query(
		database, "SELECT checksum, bytes FROM contents WHERE window = ?", "i", row->id);
	const void *bytes = database_step(database, query) ? sqlite3_column_blob(query, 1) : NULL;
	bool is_sound;

	*window = (struct kept_window){ .packed_size = row->packed_size,
					.start_unix_nanos = row->start_unix_nanos,
					.end_unix_nanos = row->end_unix_nanos };
	memcpy(window->target, row->target, sizeof(window->target));
	if (!bytes)
		return false;
	window->bytes = blob_new((size_t)sqlite3_column_bytes(query, 1), &database->failure);
	database_check(database, !window->bytes);
	if (!window->bytes)
		return false;
	memcpy(window->bytes->bytes, bytes, window->bytes->size);
	is_sound = checksum_of(window) == sqlite3_column_int64(query, 0);
	sqlite3_reset(query);
	rows_list_annotations(database,
			      database_query(database,
					     "SELECT " ANNOTATION_COLUMNS
					     " FROM annotations WHERE window = ?",
					     "i", row->id),
			      &window->annotations);
	return is_sound;
}

bool rows_load(struct database *database, const struct row *rows, size_t count,
	       struct window_list *list, struct damage *damage)
{
	for (const struct row *row = rows; row < rows + count; row++) {
		struct kept_window window;

		if (load(database, row, &window)) {
			database_check(database,
				       window_list_add(list, &window, &database->failure));
			continue;
		}
		kept_window_release(&window);
		if (!database->has_failed)
			repair(database, row, damage);
		return false;
	}
	return !database->has_failed;
}
