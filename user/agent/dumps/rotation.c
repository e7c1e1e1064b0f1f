/* SPDX-License-Identifier: MIT */
#include "agent/dumps/rotation.h"

#include "base/array.h"
#include "base/quantity.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DIGITS "[0-9][0-9][0-9]"
#define DUMP_PATTERN DIGITS DIGITS "[0-9][0-9]T" DIGITS DIGITS "." DIGITS "Z-*"

static const char *const files[] = { DUMP_BEFORE, DUMP_BURST, DUMP_REASON };

static int is_dump(const struct dirent *entry)
{
	return fnmatch(DUMP_PATTERN, entry->d_name + (entry->d_name[0] == '.'), 0) == 0;
}

static int64_t size_of(int dump)
{
	struct stat status;
	int64_t bytes = 0;

	for (size_t index = 0; index < ARRAY_LENGTH(files); index++)
		if (fstatat(dump, files[index], &status, AT_SYMLINK_NOFOLLOW) == 0)
			bytes += status.st_size;
	return bytes;
}

static bool is_too_old(int dump, const struct dump_settings *settings)
{
	struct stat status;

	return fstat(dump, &status) == 0 &&
	       time(NULL) - status.st_mtime > settings->max_age_nanos / NANOS_PER_SECOND;
}

void dumps_rotate(int directory, const struct dump_settings *settings, const char *kept)
{
	struct dirent **entries = NULL;
	int64_t bytes = 0;
	int count;

	flock(directory, LOCK_EX);
	count = scandirat(directory, ".", &entries, is_dump, alphasort);
	while (count-- > 0) {
		const char *name = entries[count]->d_name;
		int dump = openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		bool goes = false;

		if (dump >= 0 && name[0] == '.') {
			goes = flock(dump, LOCK_EX | LOCK_NB) == 0;
		} else if (dump >= 0) {
			bool is_newest = !bytes;

			bytes += size_of(dump);
			goes = strcmp(name, kept) != 0 &&
			       ((!is_newest && bytes > settings->max_bytes) ||
				is_too_old(dump, settings));
		}
		for (size_t index = 0; goes && index < ARRAY_LENGTH(files); index++)
			unlinkat(dump, files[index], 0);
		if (goes)
			unlinkat(directory, name, AT_REMOVEDIR);
		if (dump >= 0)
			close(dump);
		free(entries[count]);
	}
	free(entries);
	flock(directory, LOCK_UN);
}
