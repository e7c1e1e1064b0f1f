/* SPDX-License-Identifier: MIT */
#include "net/history/history.h"

#include "base/array.h"
#include "base/now.h"
#include "net/history/backlog.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MEMORY_BYTES_MAX (4UL << 20)
#define TROUBLE_SHOWN_NANOS (3600 * NANOS_PER_SECOND)
#define TRIM_NANOS (60 * NANOS_PER_SECOND)
/* The network process of an agent that was killed keeps the lock for a moment. */
#define FIRST_LOCK_TRIES 100

/* A window, or else an annotation of a target. */
struct addition {
	const struct kept_window *window;
	const char *target;
	const struct annotation *annotation;
};

static int add_to(struct history *history, struct shelf *shelf, struct addition addition,
		  struct error *error)
{
	shelves_begin_writing(history, shelf, addition.window ? addition.window->bytes : NULL);
	if (addition.window)
		aging_add_window(&shelf->database, &shelf->aging, addition.window);
	else
		aging_add_annotation(&shelf->database, &shelf->aging, addition.target,
				     addition.annotation);
	return shelves_trim_and_finish(history, shelf, error);
}

static int add_to_memory(struct history *history, struct addition addition, struct error *error)
{
	struct shelf *memory = &history->memory;

	if (!backlog_is_waiting(history) &&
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
	if (history->is_wanted && backlog_catch_up(history) &&
	    add_to(history, &history->disk, addition, error) == 0)
		shelves_note_success(history);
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
		shelves_trim_and_finish(history, shelves[index], &ignored);
	}
}

void history_tend(struct history *history)
{
	pthread_mutex_lock(&history->lock);
	if (history->is_wanted && backlog_is_waiting(history) && backlog_catch_up(history))
		shelves_note_success(history);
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
	if (backlog_is_waiting(history))
		backlog_catch_up(history);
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
		history->state.is_on_disk = shelves_open_disk(history, FIRST_LOCK_TRIES) &&
					    !backlog_is_waiting(history);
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
	if (shelves_finish(history, shelf, error) == 0 || is_read)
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
	shelves_finish(history, shelf, &ignored);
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
