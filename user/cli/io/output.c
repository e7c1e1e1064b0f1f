/* SPDX-License-Identifier: MIT */
#include "cli/io/output.h"

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <unistd.h>

#define DEFAULT_COLUMNS 100

static bool read_id(const char *variable, unsigned int *id)
{
	const char *text = getenv(variable);
	char *end;
	unsigned long number = text ? strtoul(text, &end, 10) : 0;

	*id = (unsigned int)number;
	return text && end != text && !*end && number < UINT_MAX;
}

struct invoker invoker_from_environment(void)
{
	struct invoker invoker = { 0 };

	invoker.present = geteuid() == 0 && read_id("SUDO_UID", &invoker.uid) &&
			  read_id("SUDO_GID", &invoker.gid) && invoker.uid != 0;
	return invoker;
}

static int resolve(struct safe_path *file, const char *name, struct error *error)
{
	struct invoker invoker = invoker_from_environment();

	return safe_path_resolve(file, name, invoker.present ? invoker.uid : 0, error);
}

static void discard_new_file(struct output *output)
{
	if (output->new_name[0])
		unlinkat(output->file.directory, output->new_name, 0);
	output->new_name[0] = '\0';
}

/* mkostemp cannot work relative to a directory's descriptor. */
static int create_new_file(struct output *output)
{
	uint64_t number;
	int descriptor;

	if (getrandom(&number, sizeof(number), 0) != sizeof(number))
		return -1;
	snprintf(output->new_name, sizeof(output->new_name), ".spanbpf-%016" PRIx64, number);
	descriptor = openat(output->file.directory, output->new_name,
			    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (descriptor < 0)
		output->new_name[0] = '\0';
	return descriptor;
}

/*
 * A file that replaces another keeps the old owner and mode. Any other file belongs to the user who
 * ran sudo. Failures are ignored: some file systems have no owners, and only root may give a file
 * away.
 */
static void set_owner_and_mode(const struct stat *old, int descriptor)
{
	struct invoker invoker = invoker_from_environment();
	mode_t mask = umask(0);

	umask(mask);
	if (old->st_mode ? fchown(descriptor, old->st_uid, old->st_gid) != 0
			 : invoker.present && fchown(descriptor, invoker.uid, invoker.gid) != 0)
		errno = 0;
	fchmod(descriptor, old->st_mode ? old->st_mode & 0777 : 0666 & ~mask);
}

static int refuse_directory(const char *name, struct error *error)
{
	return error_set(
		error,
		"cannot write %s: its directory does not exist or takes no files; make it, or choose another place",
		name);
}

int output_open(struct output *output, const char *name, struct error *error)
{
	struct safe_path *file = &output->file;
	mode_t old_mode;
	int trial;

	*output = (struct output){ .name = name ? name : "standard output",
				   .stream = name ? NULL : stdout,
				   .spare = -1 };
	if (!name)
		return 0;
	if (resolve(file, name, error))
		return errno == ENOENT ? refuse_directory(name, error) : -1;
	output->has_file = true;
	output->spare = fcntl(file->directory, F_DUPFD_CLOEXEC, 0);
	old_mode = file->status.st_mode;
	errno = EISDIR;
	if (S_ISDIR(old_mode) ||
	    (old_mode && faccessat(file->directory, file->name, W_OK, AT_EACCESS) != 0))
		return error_from_errno(error, "write %s", name);
	output->in_place = old_mode && !S_ISREG(old_mode);
	if (output->in_place)
		return 0;
	trial = create_new_file(output);
	if (trial < 0 && !old_mode)
		return errno == ENOENT ? refuse_directory(name, error)
				       : error_from_errno(error, "write %s", name);
	output->in_place = trial < 0;
	if (trial >= 0)
		close(trial);
	discard_new_file(output);
	return 0;
}

/*
 * The directory may have been made afresh since output_open, as by `run -o build/x -- make clean
 * all`. If the name has become unusable instead, the profile goes to the directory that was checked
 * at the start, so that it is not lost.
 */
static void resolve_again(struct output *output)
{
	struct safe_path file;
	struct error refusal;

	if (resolve(&file, output->name, &refusal)) {
		if (errno != ENOENT)
			log_line("warning: %s; using the directory that it was in at the start",
				 refusal.message);
	} else if (file.status.st_mode && !S_ISREG(file.status.st_mode)) {
		close(file.directory);
	} else {
		close(output->file.directory);
		output->file = file;
	}
}

static int open_replacement(struct output *output)
{
	int descriptor;

	discard_new_file(output);
	resolve_again(output);
	descriptor = create_new_file(output);
	if (descriptor >= 0)
		set_owner_and_mode(&output->file.status, descriptor);
	return descriptor;
}

static int open_in_place(const struct safe_path *file)
{
	int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY;
	struct stat now;
	int descriptor;

	/* A link such as /dev/stdout stands for an open file, whose contents must stay. */
	if (S_ISLNK(file->status.st_mode))
		return openat(file->directory, file->name, flags | O_APPEND);
	if (S_ISREG(file->status.st_mode))
		return openat(file->directory, file->name, flags | O_NOFOLLOW | O_TRUNC);
	descriptor = openat(file->directory, file->name, flags | O_NOFOLLOW);
	/* The owner of a pipe could have swapped it for a hard link to someone else's file. */
	if (descriptor >= 0 && (fstat(descriptor, &now) != 0 || S_ISREG(now.st_mode))) {
		close(descriptor);
		errno = EEXIST;
		return -1;
	}
	return descriptor;
}

static void close_spare(struct output *output)
{
	if (output->has_file && output->spare >= 0)
		close(output->spare);
	output->spare = -1;
}

FILE *output_stream(struct output *output, struct error *error)
{
	int descriptor;

	if (output->stream)
		return output->stream;
	close_spare(output);
	descriptor = output->in_place ? open_in_place(&output->file) : open_replacement(output);
	output->stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
	if (!output->stream) {
		error_format_errno(error, "write %s", output->name);
		if (descriptor >= 0)
			close(descriptor);
	}
	return output->stream;
}

int output_flush(struct output *output, struct error *error)
{
	const struct safe_path *file = &output->file;

	if (fflush(output->stream) != 0 || ferror(output->stream)) {
		output->reader_left = errno == EPIPE;
		return output->reader_left ? 0 : error_from_errno(error, "write %s", output->name);
	}
	if (output->new_name[0] &&
	    renameat(file->directory, output->new_name, file->directory, file->name) != 0)
		return error_from_errno(error, "replace %s", output->name);
	output->new_name[0] = '\0';
	return 0;
}

void output_close(struct output *output)
{
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	close_spare(output);
	discard_new_file(output);
	if (output->has_file)
		close(output->file.directory);
	*output = (struct output){ 0 };
}

size_t output_columns(const char *name)
{
	struct winsize size;

	if (name || !isatty(STDOUT_FILENO))
		return 0;
	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
									   : DEFAULT_COLUMNS;
}
