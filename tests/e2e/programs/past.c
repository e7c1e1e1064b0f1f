/* SPDX-License-Identifier: MIT */
/*
 * past WINDOWS SECONDS MEBIBYTES END < PROFILE: makes, in the current directory, the history that
 * an agent would have after that many windows of that length, up to the Unix time END. The windows
 * are those of the profile, in turn, and their target is its command.
 */
#include "base/array.h"
#include "format/read/read.h"
#include "format/saved/packed.h"
#include "net/history/aging.h"

#include <unistd.h>

#define WEEK_NANOS (7L * 86400 * NANOS_PER_SECOND)
#define MODELS_MAX 64

struct models {
	struct profile *windows[MODELS_MAX];
	size_t count;
};

static int keep(struct profile *window, void *context, struct error *error)
{
	struct models *models = context;
	struct blob *packed;

	if (models->count == MODELS_MAX)
		return 0;
	packed = packed_write(window, error);
	models->windows[models->count] = packed ? packed_read(packed, error) : NULL;
	blob_drop(packed);
	return models->windows[models->count++] ? 0 : -1;
}

static void move_window(struct profile *window, struct window when)
{
	int64_t shift = when.start_unix_nanos - window->window.start_unix_nanos;

	window->window = when;
	for (size_t index = 1; index < window->path_count; index++) {
		struct notes *notes = window->paths[index].notes;

		for (size_t rank = 0; notes && rank < notes->slowest.count; rank++)
			notes->slowest.calls[rank].start_unix_nanos += shift;
		for (size_t call = 0; notes && call < notes->slow_count; call++)
			((struct slow_call *)notes->slow_calls[call])->call.start_unix_nanos +=
				shift;
	}
}

static int add(struct database *database, struct aging *aging, struct profile *window,
	       struct error *error)
{
	struct blob *packed = packed_write(window, error);
	struct kept_window kept = { 0 };
	int result = !packed || kept_window_make(&kept, window->command ? window->command : "past",
						 window, packed, error);

	if (result == 0) {
		database_begin(database);
		aging_add_window(database, aging, &kept);
		aging_trim(database, aging, kept.end_unix_nanos);
		result = database_end(database, error);
	}
	kept_window_release(&kept);
	blob_drop(packed);
	return result;
}

int main(int argc, char **argv)
{
	static struct models models;
	struct read_request request = { .take = keep, .context = &models };
	struct aging aging = { .age_nanos_max = WEEK_NANOS, .keeps_parts = true };
	struct database database = { 0 };
	int64_t count, nanos, end;
	struct error error;
	int result;

	if (argc != 5)
		return 2;
	count = strtoll(argv[1], NULL, 10);
	nanos = strtoll(argv[2], NULL, 10) * NANOS_PER_SECOND;
	aging.bytes_max = strtoul(argv[3], NULL, 10) << 20;
	end = strtoll(argv[4], NULL, 10) * NANOS_PER_SECOND;
	result = read_windows(STDIN_FILENO, &request, &error) ||
		 database_open(&database, true, aging.bytes_max, &error);
	if (result == 0)
		database_run(&database, "PRAGMA synchronous = OFF", "");
	for (int64_t index = 0; result == 0 && index < count; index++) {
		struct profile *window = models.windows[(size_t)index % models.count];

		move_window(window,
			    (struct window){ index, end - (count - index) * nanos, nanos, 1, 0 });
		result = add(&database, &aging, window, &error);
	}
	database_close(&database);
	if (result)
		fprintf(stderr, "past: %s\n", error.message);
	return result != 0;
}
