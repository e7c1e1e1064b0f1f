/* SPDX-License-Identifier: MIT */
#include "net/history/shelves.h"

#include "base/log.h"
#include "base/now.h"

#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The history leaves this much of the disk to dumps and the spool, or a quarter of a small disk. */
#define RESERVE_BYTES (64UL << 20)
#define RETRY_NANOS NANOS_PER_SECOND
#define LOCK_WAIT_MICROS 10000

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

int shelves_finish(struct history *history, struct shelf *shelf, struct error *error)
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

int shelves_trim_and_finish(struct history *history, struct shelf *shelf, struct error *error)
{
	aging_trim(&shelf->database, &shelf->aging, clock_nanos(CLOCK_REALTIME));
	return shelves_finish(history, shelf, error);
}

bool shelves_open_disk(struct history *history, int lock_tries)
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

void shelves_begin_writing(struct history *history, struct shelf *shelf, const struct blob *bytes)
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

void shelves_note_success(struct history *history)
{
	if (!history->state.is_on_disk && history->state.failures) {
		log_line("%s can be written again", history->name);
		history->last_warning = history->state.trouble = (struct error){ "" };
	}
	history->state.is_on_disk = true;
}
