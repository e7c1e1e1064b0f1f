/* SPDX-License-Identifier: MIT */
#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LINKS_MAX 16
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

/* `name` in the directory of `path`; NULL if there is no memory. */
static char *beside(const char *path, const char *name)
{
	const char *slash = name[0] == '/' ? NULL : strrchr(path, '/');
	char *joined;

	return asprintf(&joined, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name) < 0
		       ? NULL
		       : joined;
}

/* Root must not write wherever another user's link points. */
static int follow_links(struct output *output, struct error *error)
{
	struct invoker invoker = invoker_from_environment();

	for (int links = 0; output->path; links++) {
		char target[PATH_MAX];
		ssize_t length;
		char *next;

		if (lstat(output->path, &output->old) != 0) {
			output->old.st_mode = 0;
			return errno == ENOENT ? 0
					       : error_from_errno(error, "write %s", output->name);
		}
		if (!S_ISLNK(output->old.st_mode))
			return 0;
		if (output->old.st_uid != 0 && output->old.st_uid != geteuid() &&
		    !(invoker.present && output->old.st_uid == invoker.uid))
			return error_set(
				error,
				"cannot write %s: it is a link that another user made; remove it, or choose another name",
				output->name);
		/* Such as /dev/stdout or /dev/fd/63, which stand for what is already open. */
		if (strncmp(output->path, "/proc/self/fd/", 14) == 0 ||
		    strncmp(output->path, "/dev/fd/", 8) == 0)
			return 0;
		length = readlink(output->path, target, sizeof(target) - 1);
		if (length < 0 || links == LINKS_MAX)
			return error_set(
				error,
				"cannot write %s: its links lead nowhere; choose another name",
				output->name);
		target[length] = '\0';
		next = beside(output->path, target);
		free(output->path);
		output->path = next;
	}
	return error_no_memory(error);
}

static void discard_new_file(struct output *output)
{
	if (output->new_path)
		unlink(output->new_path);
	free(output->new_path);
	output->new_path = NULL;
}

static int create_new_file(struct output *output)
{
	int descriptor;

	output->new_path = beside(output->path, ".spanbpf-XXXXXX");
	descriptor = output->new_path ? mkostemp(output->new_path, O_CLOEXEC) : -1;
	if (descriptor < 0) {
		free(output->new_path);
		output->new_path = NULL;
	}
	return descriptor;
}

/* An old file's mode is kept. Under sudo the file is the invoker's, unless it was another's. */
static void set_owner_and_mode(const struct output *output, int descriptor)
{
	struct invoker invoker = invoker_from_environment();
	mode_t mask = umask(0);

	umask(mask);
	if (!output->old.st_mode
		    ? invoker.present && fchown(descriptor, invoker.uid, invoker.gid) != 0
		    : fchown(descriptor, output->old.st_uid, output->old.st_gid) != 0)
		errno = 0; /* some file systems have no owners, and only root may give a file away
			    */
	fchmod(descriptor, output->old.st_mode ? output->old.st_mode & 0777 : 0666 & ~mask);
}

int output_open(struct output *output, const char *name, struct error *error)
{
	int trial;

	*output = (struct output){ .name = name ? name : "standard output",
				   .stream = name ? NULL : stdout };
	if (!name)
		return 0;
	output->path = strdup(name);
	if (follow_links(output, error))
		return -1;
	errno = EISDIR;
	if (S_ISDIR(output->old.st_mode) ||
	    (output->old.st_mode && faccessat(AT_FDCWD, output->path, W_OK, AT_EACCESS) != 0))
		return error_from_errno(error, "write %s", name);
	output->in_place = output->old.st_mode && !S_ISREG(output->old.st_mode);
	if (output->in_place)
		return 0;
	trial = create_new_file(output);
	if (trial < 0 && errno == ENOENT)
		return error_set(
			error,
			"cannot write %s: its directory does not exist or takes no files; make it, or choose another place",
			name);
	if (trial < 0 && !output->old.st_mode)
		return error_from_errno(error, "write %s", name);
	output->in_place = trial < 0;
	if (trial >= 0)
		close(trial);
	discard_new_file(output);
	return 0;
}

FILE *output_stream(struct output *output, struct error *error)
{
	int descriptor;

	if (output->stream)
		return output->stream;
	if (output->in_place) {
		descriptor = open(
			output->path,
			O_WRONLY | O_CLOEXEC | O_NOCTTY |
				(S_ISLNK(output->old.st_mode) ? O_APPEND : O_TRUNC | O_NOFOLLOW));
	} else {
		descriptor = create_new_file(output);
		if (descriptor >= 0)
			set_owner_and_mode(output, descriptor);
	}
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
	if (fflush(output->stream) != 0 || ferror(output->stream)) {
		output->reader_left = errno == EPIPE;
		return output->reader_left ? 0 : error_from_errno(error, "write %s", output->name);
	}
	if (output->new_path && rename(output->new_path, output->path) != 0)
		return error_from_errno(error, "replace %s", output->name);
	free(output->new_path);
	output->new_path = NULL;
	return 0;
}

void output_close(struct output *output)
{
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	discard_new_file(output);
	free(output->path);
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
