/* SPDX-License-Identifier: MIT */
#include "net/push/spool.h"

#include "agent/system/directory.h"
#include "base/array.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENDING ".upload"
#define NEW_NAME ".new"
#define MEMORY_BYTES_MAX (4UL << 20)
#define MEMORY_UPLOADS_MAX 256
#define HEADER_BYTES_MAX (1 << 20)

/* An upload's file is named START-SERIAL-WINDOWS.upload. */
static bool parse_name(const char *name, struct upload *upload)
{
	const char *last = strrchr(name, '-');
	char *rest;

	if (!last || strlen(name) >= sizeof(upload->name))
		return false;
	*upload = (struct upload){ .start_unix_nanos = strtoll(name, NULL, 10),
				   .windows = strtoll(last + 1, &rest, 10),
				   .memory = -1 };
	memcpy(upload->name, name, strlen(name));
	return strcmp(rest, ENDING) == 0;
}

static int compare_names(const void *first, const void *second)
{
	return strcmp(((const struct upload *)first)->name, ((const struct upload *)second)->name);
}

void spool_open(struct spool *spool, int directory)
{
	DIR *list = directory_list(directory);
	const struct dirent *entry;
	struct error ignored;
	struct stat status;

	*spool = (struct spool){ .directory = directory };
	unlinkat(directory, NEW_NAME, 0);
	while (list && (entry = readdir(list)) &&
	       array_reserve(spool->items, spool->capacity, spool->count + 1, &ignored) == 0) {
		if (!parse_name(entry->d_name, &spool->items[spool->count]) ||
		    fstatat(directory, entry->d_name, &status, 0) != 0)
			continue;
		spool->bytes += spool->items[spool->count++].bytes = (size_t)status.st_size;
	}
	if (list)
		closedir(list);
	if (spool->count)
		qsort(spool->items, spool->count, sizeof(*spool->items), compare_names);
}

void spool_release(struct spool *spool)
{
	for (size_t index = 0; index < spool->count; index++)
		if (spool->items[index].memory >= 0)
			close(spool->items[index].memory);
	if (spool->directory >= 0)
		close(spool->directory);
	free(spool->items);
}

static bool write_all(int file, const struct blob *blob)
{
	ssize_t bytes = 1;

	for (size_t done = 0; bytes > 0 && done < blob->size; done += (size_t)bytes)
		bytes = write(file, blob->bytes + done, blob->size - done);
	return bytes > 0;
}

/* Only the directory's mode keeps others out, so that a new `run_as` user can read old files. */
static int save(const struct spool *spool, const struct upload *upload, const struct blob *header,
		const struct blob *parts, struct error *error)
{
	int file = openat(spool->directory, NEW_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
			  0600),
	    result = 0;

	if (file < 0 || fchmod(file, 0666) != 0 || !write_all(file, header) ||
	    !write_all(file, parts) ||
	    renameat(spool->directory, NEW_NAME, spool->directory, upload->name) != 0) {
		result = error_from_errno(error, "write to the spool");
		unlinkat(spool->directory, NEW_NAME, 0);
	}
	if (file >= 0)
		close(file);
	return result;
}

int spool_add(struct spool *spool, struct upload upload, const struct blob *header,
	      const struct blob *parts, struct error *error)
{
	upload.bytes = header->size + parts->size;
	upload.memory = -1;
	snprintf(upload.name, sizeof(upload.name), "%019" PRId64 "-%010u-%" PRId64 ENDING,
		 upload.start_unix_nanos, spool->serial++, upload.windows);
	if (array_reserve(spool->items, spool->capacity, spool->count + 1, error))
		return -1;
	if (save(spool, &upload, header, parts, error)) {
		if (spool->bytes_in_memory > MEMORY_BYTES_MAX ||
		    spool->count_in_memory == MEMORY_UPLOADS_MAX)
			return -1;
		upload.memory = memfd_create("upload", MFD_CLOEXEC);
		if (upload.memory < 0)
			return -1;
		if (!write_all(upload.memory, header) || !write_all(upload.memory, parts)) {
			close(upload.memory);
			return -1;
		}
		spool->bytes_in_memory += upload.bytes;
		spool->count_in_memory++;
	}
	spool->items[spool->count++] = upload;
	spool->bytes += upload.bytes;
	return upload.memory >= 0;
}

void spool_remove(struct spool *spool, size_t index)
{
	struct upload *upload = &spool->items[index];

	spool->bytes -= upload->bytes;
	if (upload->memory >= 0) {
		spool->bytes_in_memory -= upload->bytes;
		spool->count_in_memory--;
		close(upload->memory);
	} else {
		unlinkat(spool->directory, upload->name, 0);
	}
	memmove(upload, upload + 1, (--spool->count - index) * sizeof(*upload));
}

void spool_put_back(struct spool *spool)
{
	struct upload first = spool->items[0];

	memmove(spool->items, spool->items + 1, (spool->count - 1) * sizeof(first));
	spool->items[spool->count - 1] = first;
}

static int open_first(const struct spool *spool, int flags)
{
	return spool->items->memory >= 0
		       ? fcntl(spool->items->memory, F_DUPFD_CLOEXEC, 0)
		       : openat(spool->directory, spool->items->name, flags | O_CLOEXEC);
}

static bool read_part(int file, off_t size, struct upload_part *part, struct error *error)
{
	char *text = malloc(HEADER_BYTES_MAX);
	ssize_t length = text ? pread(file, text, HEADER_BYTES_MAX, 0) : 0;
	const char *newline = length > 0 ? memchr(text, '\n', (size_t)length) : NULL;
	off_t start = newline ? newline + 1 - text : 0;
	json_t *ends = NULL, *end;
	int version = 0;
	size_t index;

	part->header = newline ? json_loadb(text, (size_t)start, 0, NULL) : NULL;
	free(text);
	part->offset = start;
	if (json_unpack(part->header, "{sisssIsIso}", "version", &version, "name", &part->name,
			"fromUnixNanos", &part->from_unix_nanos, "untilUnixNanos",
			&part->until_unix_nanos, "ends", &ends) != 0 ||
	    version != SPOOL_VERSION)
		return false;
	json_array_foreach(ends, index, end) {
		if (json_integer_value(end) < 0 || json_integer_value(end) >= size - start) {
			part->is_only = index == 0;
			part->body = json_integer_value(end) == size - start
					     ? blob_new((size_t)(size - part->offset), error)
					     : NULL;
			break;
		}
		part->offset = start + json_integer_value(end);
	}
	return part->body && pread(file, part->body->bytes, part->body->size, part->offset) ==
				     (ssize_t)part->body->size;
}

int spool_read_part(const struct spool *spool, struct upload_part *part, struct error *error)
{
	int file = open_first(spool, O_RDONLY);
	bool is_whole;

	*part = (struct upload_part){ 0 };
	is_whole = file >= 0 && read_part(file, (off_t)spool->items->bytes, part, error);
	if (file >= 0)
		close(file);
	return is_whole ? 0
			: error_set(error, "%s in the spool is damaged, or of a later spanbpf",
				    spool->items->name);
}

int spool_drop_part(struct spool *spool, const struct upload_part *part, struct error *error)
{
	int file = open_first(spool, O_WRONLY);
	int result =
		file >= 0 && ftruncate(file, part->offset) == 0
			? 0
			: error_from_errno(error, "shorten %s in the spool", spool->items->name);

	if (file >= 0)
		close(file);
	if (result)
		return -1;
	spool->items->bytes -= part->body->size;
	spool->bytes -= part->body->size;
	spool->bytes_in_memory -= spool->items->memory >= 0 ? part->body->size : 0;
	return 0;
}
