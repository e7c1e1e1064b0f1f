/* SPDX-License-Identifier: MIT */
/*
 * The SQLite database of a history. docs/formats.md describes its tables.
 *
 * All work is done between database_begin and database_end. After a failure every call does
 * nothing, and database_end takes the work back and reports that failure.
 */
#ifndef SPANBPF_NET_HISTORY_DATABASE_H
#define SPANBPF_NET_HISTORY_DATABASE_H

#include "base/key_table.h"

#include <sqlite3.h>
#include <stdbool.h>

#define HISTORY_VERSION 1
#define HISTORY_FILE "history.db"

/* All zeros is a closed one. */
struct database {
	sqlite3 *handle;
	KEYED_ARRAY(sqlite3_stmt *) statements; /* by the address of their text */
	bool has_failed, is_damaged;
	struct error failure;
};

/*
 * Opens HISTORY_FILE in the current directory, or a database in memory. `bytes_max` is the room for
 * its files. Close it even on failure.
 */
int database_open(struct database *database, bool is_on_disk, size_t bytes_max,
		  struct error *error);
void database_close(struct database *database);

void database_begin(struct database *database);
int database_end(struct database *database, struct error *error);
/* Takes the result of other work, which has left its error in `database->failure`. */
void database_check(struct database *database, int result);

/*
 * Starts a statement, whose text must be a literal. Each letter of `types` stands for an argument:
 * `i` for an int64_t, `d` for a double, `t` for a text or NULL, and `b` for a struct blob. Texts
 * and blobs must stay until the last step.
 */
sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...);
/* Returns true if the statement has given another row. */
bool database_step(struct database *database, sqlite3_stmt *statement);
/* Runs a statement. Returns the first number that it gives, or 0. */
int64_t database_run(struct database *database, const char *sql, const char *types, ...);
/* Returns "" for NULL. */
const char *database_text(sqlite3_stmt *statement, int column);

/* Reads the whole file, outside a transaction. Returns false if its structure is damaged. */
bool database_is_sound(struct database *database);

/* The size of the pages that are in use. */
size_t database_bytes(struct database *database);
/* How much of `bytes_max` those may take. The rest is for the log, and for the next window. */
size_t database_room(size_t bytes_max);
/* Shortens the files if they are over that size. */
void database_fit(struct database *database, size_t bytes_max);

#endif
