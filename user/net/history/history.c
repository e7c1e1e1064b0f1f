/* SPDX-License-Identifier: MIT */
#include "net/history/history.h"

#include "base/array.h"
#include "base/log.h"
#include "base/now.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MEMORY_BYTES_MAX (4UL << 20)
/* The history leaves this much of the disk to dumps and the spool, or a quarter of a small disk. */
#define RESERVE_BYTES (64UL << 20)
#define RETRY_NANOS NANOS_PER_SECOND
#define TROUBLE_SHOWN_NANOS (3600 * NANOS_PER_SECOND)
#define TRIM_NANOS (60 * NANOS_PER_SECOND)
/* The network process of an agent that was killed keeps the lock for a moment. */
#define FIRST_LOCK_TRIES 100
#define LOCK_WAIT_MICROS 10000

/* The database in memory is open only while it has something for the disk. */
static bool is_waiting(const struct history *history)
{
	return history->memory.database.handle;
}

static void warn(struct history *history, const char *what, const char *why, const char *then)
{
	error_format(&history->state.trouble, "%s %s: %s; %s", history->name, what, why, then);
	history->trouble_nanos = clock_nanos(CLOCK_MONOTONIC);
	log_if_new(&history->last_warning, &history->state.trouble);
}

/* The file is kept, for whoever wants to rescue it. */
static void put_aside(struct history *history, const char *why)
{
	rename(HISTORY_FILE "-wal", HISTORY_FILE ".damaged-wal");
	database_close(&history->disk.database);
	rename(HISTORY_FILE, HISTORY_FILE ".damaged");
	history->state.damages++;
	history->disk.bytes = 0;
	history->next_try_nanos = 0;
	warn(history, "is damaged", why,
	     "it is now " HISTORY_FILE ".damaged, and a new history begins");
}

static void note_failure(struct history *history, const char *why)
{
	history->state.is_on_disk = false;
	history->state.failures++;
	history->next_try_nanos = clock_nanos(CLOCK_MONOTONIC) + RETRY_NANOS;
	warn(history, "cannot be used", why, "until it can, new windows are kept in memory");
}

static void note_repairs(struct history *history, struct damage *damage)
{
	if (damage->rows)
		warn(history, "is damaged", "a window does not match its checksum",
		     damage->lost_rows ? "its calls are lost"
				       : "its calls are still in other rows");
	history->state.damages += damage->rows;
	*damage = (struct damage){ 0 };
}

/* Ends the work on a database, and deals with a failure of the file. */
static int finish(struct history *history, struct shelf *shelf, struct error *error)
{
	size_t bytes = database_bytes(&shelf->database);
	bool has_repaired = shelf->aging.damage.rows;

	note_repairs(history, &shelf->aging.damage);
	if (database_end(&shelf->database, error) == 0) {
		shelf->bytes = bytes;
		return 0;
	}
	/* Damage to the list of free pages can look like a full disk. */
	if (shelf == &history->disk &&
	    (shelf->database.is_damaged || (has_repaired && !database_is_sound(&shelf->database))))
		put_aside(history, error->message);
	else if (shelf == &history->disk)
		note_failure(history, error->message);
	return -1;
}

static int trim_and_finish(struct history *history, struct shelf *shelf, struct error *error)
{
	aging_trim(&shelf->database, &shelf->aging, clock_nanos(CLOCK_REALTIME));
	return finish(history, shelf, error);
}

static bool open_disk(struct history *history, int lock_tries)
{
	struct database *database = &history->disk.database;
	struct error error;

	if (database->handle || history->directory < 0)
		return database->handle;
	while (flock(history->directory, LOCK_EX | LOCK_NB) != 0) {
		if (--lock_tries <= 0) {
			note_failure(history,
				     "another agent has it, so give this one its own --state-dir");
			return false;
		}
		usleep(LOCK_WAIT_MICROS);
	}
	for (int tries = 0; tries < 2; tries++) {
		if (database_open(database, true, history->disk.aging.bytes_max, &error) == 0)
			return true;
		if (!database->is_damaged)
			break;
		put_aside(history, error.message);
	}
	database_close(database);
	note_failure(history, error.message);
	return false;
}

/* Begins work that adds that many bytes, first to the log and then to the file. */
static void begin_writing(struct history *history, struct shelf *shelf, const struct blob *bytes)
{
	struct statvfs disk;
	size_t reserve;

	database_begin(&shelf->database);
	if (shelf != &history->disk || fstatvfs(history->directory, &disk) != 0 || !disk.f_blocks)
		return;
	reserve = disk.f_blocks / 4 * disk.f_frsize;
	if (disk.f_bavail * disk.f_frsize <
	    (reserve < RESERVE_BYTES ? reserve : RESERVE_BYTES) + (bytes ? 2 * bytes->size : 0))
		database_check(&shelf->database, error_set(&shelf->database.failure,
							   "its disk is full, or nearly so"));
}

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
		begin_writing(history, &history->disk, windows.items->bytes);
		aging_add_window(&history->disk.database, &history->disk.aging, windows.items);
		result = trim_and_finish(history, &history->disk, &error) ? -1 : 1;
	}
	if (result > 0)
		database_run(memory, "DELETE FROM windows WHERE id = ?", "i", rows.items->id);
	window_list_release(&windows);
	free(rows.items);
	return finish(history, &history->memory, &error) ? -1 : result;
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
		begin_writing(history, &history->disk, NULL);
		for (size_t index = 0; index < annotations.count; index++)
			aging_add_annotation(&history->disk.database, &history->disk.aging, target,
					     &annotations.items[index]);
		result = finish(history, &history->disk, &error) ? -1 : 1;
	}
	if (result > 0)
		database_run(memory, "DELETE FROM annotations WHERE window IS NULL AND target = ?",
			     "t", target);
	annotations_release(&annotations);
	return finish(history, &history->memory, &error) ? -1 : result;
}

/* Returns true if the disk is worth a try, and has all that was waiting for it. */
static bool catch_up(struct history *history)
{
	int moved = 0;

	if (clock_nanos(CLOCK_MONOTONIC) < history->next_try_nanos || !open_disk(history, 1))
		return false;
	while (is_waiting(history) && (moved = move_window(history)) > 0)
		continue;
	while (is_waiting(history) && moved >= 0 && (moved = move_annotations(history)) > 0)
		continue;
	if (moved < 0)
		return false;
	if (is_waiting(history)) {
		database_close(&history->memory.database);
		history->memory.bytes = 0;
	}
	return true;
}

static void note_success(struct history *history)
{
	if (!history->state.is_on_disk && history->state.failures) {
		log_line("%s can be written again", history->name);
		history->last_warning = history->state.trouble = (struct error){ "" };
	}
	history->state.is_on_disk = true;
}

/* A window, or else an annotation of a target. */
struct addition {
	const struct kept_window *window;
	const char *target;
	const struct annotation *annotation;
};

static int add_to(struct history *history, struct shelf *shelf, struct addition addition,
		  struct error *error)
{
	begin_writing(history, shelf, addition.window ? addition.window->bytes : NULL);
	if (addition.window)
		aging_add_window(&shelf->database, &shelf->aging, addition.window);
	else
		aging_add_annotation(&shelf->database, &shelf->aging, addition.target,
				     addition.annotation);
	return trim_and_finish(history, shelf, error);
}

static int add_to_memory(struct history *history, struct addition addition, struct error *error)
{
	struct shelf *memory = &history->memory;

	if (!is_waiting(history) &&
	    database_open(&memory->database, false, memory->aging.bytes_max, error)) {
		database_close(&memory->database);
		return -1;
	}
	return add_to(history, memory, addition, error);
}

static int add(struct history *history, struct addition addition, struct error *error)
{
	int result = 0;

	pthread_mutex_lock(&history->lock);
	if (history->is_wanted && catch_up(history) &&
	    add_to(history, &history->disk, addition, error) == 0)
		note_success(history);
	else if (history->is_wanted)
		result = add_to_memory(history, addition, error);
	history->state.changes++;
	pthread_mutex_unlock(&history->lock);
	return result;
}

int history_add_window(struct history *history, const struct kept_window *window,
		       struct error *error)
{
	return add(history, (struct addition){ .window = window }, error);
}

int history_add_annotation(struct history *history, const char *target,
			   const struct annotation *annotation, struct error *error)
{
	return add(history, (struct addition){ .target = target, .annotation = annotation }, error);
}

static void trim(struct history *history)
{
	struct shelf *shelves[] = { &history->disk, &history->memory };
	struct error ignored;

	history->next_trim_nanos = clock_nanos(CLOCK_MONOTONIC) + TRIM_NANOS;
	for (size_t index = 0; index < ARRAY_LENGTH(shelves); index++) {
		if (!shelves[index]->database.handle)
			continue;
		database_begin(&shelves[index]->database);
		trim_and_finish(history, shelves[index], &ignored);
	}
}

void history_tend(struct history *history)
{
	pthread_mutex_lock(&history->lock);
	if (history->is_wanted && is_waiting(history) && catch_up(history))
		note_success(history);
	if (history->is_wanted && clock_nanos(CLOCK_MONOTONIC) >= history->next_trim_nanos)
		trim(history);
	if (history->state.is_on_disk &&
	    clock_nanos(CLOCK_MONOTONIC) > history->trouble_nanos + TROUBLE_SHOWN_NANOS)
		history->state.trouble.message[0] = '\0';
	pthread_mutex_unlock(&history->lock);
}

void history_init(struct history *history)
{
	*history = (struct history){ .lock = PTHREAD_MUTEX_INITIALIZER,
				     .directory = -1,
				     .disk.aging.keeps_parts = true,
				     /* A page must see a change after a restart too. */
				     .state.changes = clock_nanos(CLOCK_REALTIME) / 1000 };
}

void history_release(struct history *history)
{
	history->next_try_nanos = 0;
	if (is_waiting(history))
		catch_up(history);
	database_close(&history->disk.database);
	database_close(&history->memory.database);
	if (history->directory >= 0) {
		flock(history->directory, LOCK_UN);
		close(history->directory);
	}
}

void history_use_directory(struct history *history, int directory)
{
	pthread_mutex_lock(&history->lock);
	/* The lock must end with this process, so it needs a descriptor that root does not share.
	 */
	if (history->directory < 0 && fchdir(directory) == 0)
		history->directory = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	close(directory);
	pthread_mutex_unlock(&history->lock);
}

static size_t at_most_half_the_disk(const struct history *history, size_t bytes)
{
	struct statvfs disk;

	if (fstatvfs(history->directory, &disk) != 0 || !disk.f_blocks)
		return bytes;
	return bytes < disk.f_blocks / 2 * disk.f_frsize ? bytes
							 : disk.f_blocks / 2 * disk.f_frsize;
}

void history_configure(struct history *history, const char *state_directory, int64_t age_nanos_max,
		       size_t bytes_max)
{
	pthread_mutex_lock(&history->lock);
	snprintf(history->name, sizeof(history->name), "%.200s/history/" HISTORY_FILE,
		 state_directory);
	history->is_wanted = bytes_max;
	history->disk.aging.age_nanos_max = history->memory.aging.age_nanos_max = age_nanos_max;
	history->disk.aging.bytes_max = at_most_half_the_disk(history, bytes_max);
	history->memory.aging.bytes_max =
		bytes_max < MEMORY_BYTES_MAX ? bytes_max : MEMORY_BYTES_MAX;
	if (history->is_wanted && history->directory < 0)
		error_format(
			&history->state.trouble,
			"%s cannot be made, so the history is kept in memory; see the agent's log",
			history->name);
	if (history->is_wanted) {
		history->state.is_on_disk =
			open_disk(history, FIRST_LOCK_TRIES) && !is_waiting(history);
		trim(history);
	}
	pthread_mutex_unlock(&history->lock);
}

static int read_from(struct history *history, struct shelf *shelf, const struct range *range,
		     struct window_list *list, struct annotations *annotations, struct error *error)
{
	size_t count = list->count;
	bool is_read;

	if (!shelf->database.handle)
		return 0;
	database_begin(&shelf->database);
	ranges_read(&shelf->database, range, list, &shelf->aging.damage);
	if (annotations)
		ranges_read_annotations(&shelf->database, range, annotations);
	/* What has been read is good, even if the disk has no room for a repair. */
	is_read = !shelf->database.has_failed;
	if (finish(history, shelf, error) == 0 || is_read)
		return 0;
	window_list_cut(list, count);
	/* A damaged file has been put aside, and what is left is the whole history. */
	return shelf->database.handle ? error_prefix(error, "%s cannot be read", history->name) : 0;
}

int history_read(struct history *history, const struct range *range, struct window_list *list,
		 struct annotations *annotations, struct error *error)
{
	size_t count = list->count;
	int result;

	pthread_mutex_lock(&history->lock);
	result = read_from(history, &history->memory, range, list, annotations, error);
	if (result == 0 && !(range->is_latest && list->count > count))
		result = read_from(history, &history->disk, range, list, annotations, error);
	pthread_mutex_unlock(&history->lock);
	window_list_sort(list);
	return result;
}

static int list_targets_of(struct history *history, struct shelf *shelf, struct words **names,
			   struct error *error)
{
	struct database *database = &shelf->database;
	struct error ignored; /* it has been reported, and the names so far will do */
	sqlite3_stmt *query;
	int result = 0;

	if (!database->handle)
		return 0;
	database_begin(database);
	query = database_query(database,
			       "SELECT target FROM windows WHERE parent IS NULL GROUP BY target"
			       " ORDER BY max(start_nanos) DESC LIMIT 1000",
			       "");
	while (result == 0 && database_step(database, query))
		result = words_append(names, database_text(query, 0),
				      strlen(database_text(query, 0)), error);
	finish(history, shelf, &ignored);
	return result;
}

int history_list_targets(struct history *history, struct words **names, struct error *error)
{
	int result;

	pthread_mutex_lock(&history->lock);
	result = list_targets_of(history, &history->memory, names, error) ||
		 list_targets_of(history, &history->disk, names, error);
	pthread_mutex_unlock(&history->lock);
	return result ? -1 : 0;
}

struct history_state history_state(struct history *history)
{
	struct history_state state;

	pthread_mutex_lock(&history->lock);
	state = history->state;
	state.bytes = history->disk.bytes + history->memory.bytes;
	state.evictions = history->disk.aging.evictions + history->memory.aging.evictions;
	pthread_mutex_unlock(&history->lock);
	return state;
}
