/* SPDX-License-Identifier: MIT */
#include "net/history/database.h"

#include "base/blob.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#define APPLICATION_ID 0x73706266 /* "spbf" */
#define LOG_BYTES_MAX (4UL << 20)
#define SMALL_BYTES (4UL << 20)
#define FILE_SYSTEM "relative"

static const char schema[] =
	"CREATE TABLE windows(id INTEGER PRIMARY KEY, target TEXT NOT NULL,"
	" parent INTEGER REFERENCES windows ON DELETE CASCADE, level INTEGER NOT NULL,"
	" has_parts INTEGER NOT NULL, start_nanos INTEGER NOT NULL, end_nanos INTEGER NOT NULL,"
	" packed_size INTEGER NOT NULL);"
	"CREATE INDEX windows_by_parent ON windows(parent, target, start_nanos);"
	"CREATE TABLE contents(window INTEGER PRIMARY KEY REFERENCES windows ON DELETE CASCADE,"
	" checksum INTEGER NOT NULL, bytes BLOB NOT NULL);"
	"CREATE TABLE annotations(window INTEGER REFERENCES windows ON DELETE CASCADE, target TEXT NOT NULL,"
	" kind TEXT NOT NULL, start_nanos INTEGER NOT NULL, end_nanos INTEGER NOT NULL,"
	" count INTEGER NOT NULL, amount REAL NOT NULL, largest REAL NOT NULL, subject TEXT NOT NULL,"
	" text TEXT NOT NULL);"
	"CREATE INDEX annotations_by_window ON annotations(window, start_nanos);";

/* A missing table or column is SQLITE_ERROR, and only damage takes one away. */
static bool check(struct database *database, int code)
{
	int reason = code == SQLITE_IOERR || code == SQLITE_CANTOPEN
			     ? sqlite3_system_errno(database->handle)
			     : 0;

	if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE || database->has_failed)
		return !database->has_failed;
	database->has_failed = true;
	database->is_damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB ||
			       code == SQLITE_ERROR || code == SQLITE_CONSTRAINT;
	error_format(&database->failure, "%s",
		     reason ? strerror(reason) : sqlite3_errmsg(database->handle));
	return false;
}

void database_check(struct database *database, int result)
{
	database->has_failed |= result != 0;
}

static void PRINTF_LIKE(2, 3) run_script(struct database *database, const char *format, ...)
{
	char sql[sizeof(schema) + 256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(sql, sizeof(sql), format, arguments);
	va_end(arguments);
	if (!database->has_failed)
		check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

static int bind(sqlite3_stmt *statement, int number, char type, va_list *arguments)
{
	const struct blob *blob;

	if (type == 'i')
		return sqlite3_bind_int64(statement, number, va_arg(*arguments, int64_t));
	if (type == 'd')
		return sqlite3_bind_double(statement, number, va_arg(*arguments, double));
	if (type == 't')
		return sqlite3_bind_text(statement, number, va_arg(*arguments, const char *), -1,
					 SQLITE_STATIC);
	blob = va_arg(*arguments, const struct blob *);
	return sqlite3_bind_blob64(statement, number, blob->bytes, blob->size, SQLITE_STATIC);
}

static sqlite3_stmt *start(struct database *database, const char *sql, const char *types,
			   va_list *arguments)
{
	sqlite3_stmt **statement;

	if (database->has_failed)
		return NULL;
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	statement = keyed_array_at(&database->statements, (uintptr_t)sql, &database->failure);
	database_check(database, !statement);
	if (!statement ||
	    (!*statement &&
	     !check(database, sqlite3_prepare_v2(database->handle, sql, -1, statement, NULL))))
		return NULL;
	sqlite3_reset(*statement);
	for (int index = 0; types[index]; index++)
		check(database, bind(*statement, index + 1, types[index], arguments));
	return *statement;
}

sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...)
{
	sqlite3_stmt *statement;
	va_list arguments;

	va_start(arguments, types);
	statement = start(database, sql, types, &arguments);
	va_end(arguments);
	return statement;
}

bool database_step(struct database *database, sqlite3_stmt *statement)
{
	int code = database->has_failed ? SQLITE_DONE : sqlite3_step(statement);

	return check(database, code) && code == SQLITE_ROW;
}

int64_t database_run(struct database *database, const char *sql, const char *types, ...)
{
	sqlite3_stmt *statement;
	va_list arguments;
	int64_t number;

	va_start(arguments, types);
	statement = start(database, sql, types, &arguments);
	va_end(arguments);
	number = database_step(database, statement) ? sqlite3_column_int64(statement, 0) : 0;
	sqlite3_reset(statement);
	return number;
}

const char *database_text(sqlite3_stmt *statement, int column)
{
	const char *text = (const char *)sqlite3_column_text(statement, column);

	return text ? text : "";
}

void database_begin(struct database *database)
{
	database->has_failed = database->is_damaged = false;
	database_run(database, "BEGIN", "");
}

int database_end(struct database *database, struct error *error)
{
	for (size_t index = 0; index < database->statements.count; index++)
		sqlite3_reset(database->statements.items[index]);
	database_run(database, "COMMIT", "");
	if (!database->has_failed)
		return 0;
	sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
	*error = database->failure;
	return -1;
}

bool database_is_sound(struct database *database)
{
	database->has_failed = false;
	return database_run(database, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", "");
}

static size_t page_bytes(struct database *database)
{
	return (size_t)database_run(database, "PRAGMA page_size", "");
}

size_t database_bytes(struct database *database)
{
	return page_bytes(database) * (size_t)(database_run(database, "PRAGMA page_count", "") -
					       database_run(database, "PRAGMA freelist_count", ""));
}

static size_t log_bytes(size_t bytes_max)
{
	return bytes_max / 16 < LOG_BYTES_MAX ? bytes_max / 16 : LOG_BYTES_MAX;
}

size_t database_room(size_t bytes_max)
{
	return bytes_max - 3 * log_bytes(bytes_max);
}

void database_fit(struct database *database, size_t bytes_max)
{
	size_t page = page_bytes(database), log = log_bytes(bytes_max);

	if (page &&
	    page * (size_t)database_run(database, "PRAGMA page_count", "") > bytes_max - 2 * log)
		run_script(database, "PRAGMA incremental_vacuum");
	run_script(database, "PRAGMA journal_size_limit = %zu", log);
	if (page)
		sqlite3_wal_autocheckpoint(database->handle, (int)(log / page) + 1);
}

/*
 * SQLite makes a file's name absolute, but the network process may not pass through the directories
 * above its own. So it gets a copy of SQLite's layer for files that leaves names as they are.
 */
static int keep_name(sqlite3_vfs *layer, const char *name, int size, char *result)
{
	(void)layer;
	snprintf(result, (size_t)size, "%s", name);
	return SQLITE_OK;
}

static void register_layer(void)
{
	static sqlite3_vfs layer; /* SQLite keeps the pointer */

	if (sqlite3_vfs_find(FILE_SYSTEM))
		return;
	layer = *sqlite3_vfs_find(NULL);
	layer.zName = FILE_SYSTEM;
	layer.xFullPathname = keep_name;
	sqlite3_vfs_register(&layer, false);
}

/* Only the directory's mode keeps others out, so that a new `run_as` user can read the old file. */
static void make_file(void)
{
	int file = open(HISTORY_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (file >= 0) {
		fchmod(file, 0666);
		close(file);
	}
}

static void check_version(struct database *database, size_t bytes_max)
{
	int64_t application = database_run(database, "PRAGMA application_id", "");
	int64_t version = database_run(database, "PRAGMA user_version", "");

	if (!database_run(database, "PRAGMA page_count", "")) {
		run_script(database,
			   "PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL; BEGIN; %s"
			   "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
			   bytes_max < SMALL_BYTES ? 1024 : 8192, schema, APPLICATION_ID,
			   HISTORY_VERSION);
	} else if (!database->has_failed &&
		   (application != APPLICATION_ID || version != HISTORY_VERSION)) {
		database->is_damaged = application != APPLICATION_ID || version < HISTORY_VERSION;
		database_check(
			database,
			error_set(&database->failure, "%s",
				  database->is_damaged
					  ? "it is no history of spanbpf"
					  : "it is of a later spanbpf; upgrade, or move it away"));
	}
}

/* With the write-ahead log a commit needs no fsync, and a crash of the machine leaves the file
 * whole. */
int database_open(struct database *database, bool is_on_disk, size_t bytes_max, struct error *error)
{
	*database = (struct database){ 0 };
	register_layer();
	if (is_on_disk)
		make_file();
	check(database, sqlite3_open_v2(is_on_disk ? HISTORY_FILE : ":memory:", &database->handle,
					SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, FILE_SYSTEM));
	run_script(database, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL");
	check_version(database, bytes_max);
	run_script(
		database,
		"PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;"
		"PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1024;"
		"PRAGMA cell_size_check = ON");
	*error = database->failure;
	return database->has_failed ? -1 : 0;
}

void database_close(struct database *database)
{
	for (size_t index = 0; index < database->statements.count; index++)
		sqlite3_finalize(database->statements.items[index]);
	keyed_array_release(&database->statements);
	sqlite3_close(database->handle);
	database->handle = NULL;
}
