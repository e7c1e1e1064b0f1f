/* SPDX-License-Identifier: MIT */
#include "agent/dumps/dump.h"

#include "agent/dumps/rotation.h"
#include "agent/dumps/suspect.h"
#include "agent/system/child.h"
#include "explain/findings/findings.h"
#include "format/read/read.h"
#include "format/saved/json_write.h"
#include "format/saved/packed.h"
#include "os/safe_path.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The very last window may be nearly empty, since a large process takes a moment to die. */
#define WINDOWS_CONSIDERED 2
#define BURST_GRACE_NANOS (30 * NANOS_PER_SECOND)

struct writing {
	struct dump *dump;
	int directory, stage, stop;
	char name[NAME_MAX + 1]; /* starts with a dot until the dump is whole */
	struct suspect suspect;
	struct error *error;
};

static int cannot_write(struct writing *writing)
{
	return error_from_errno(writing->error, "write a dump in %s",
				writing->dump->settings->dumps->directory);
}

static int create(const struct writing *writing, const char *name)
{
	return openat(writing->stage, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
}

static int write_file(struct writing *writing, const char *name,
		      int (*fill)(struct writing *, FILE *))
{
	int file = create(writing, name), result;
	FILE *out = file < 0 ? NULL : fdopen(file, "w");

	result = out ? fill(writing, out) : cannot_write(writing);
	if (result == 0 && (fflush(out) != 0 || ferror(out) || fsync(file) != 0))
		result = cannot_write(writing);
	if (out)
		fclose(out);
	else if (file >= 0)
		close(file);
	return result;
}

static int write_window(FILE *out, struct profile *window, struct error *error)
{
	struct findings findings;

	if (!window->has_findings)
		return json_write(out, window, NULL, error);
	return findings_make(&findings, window, error)
		       ? -1
		       : json_write(out, window, &(struct view){ .findings = &findings }, error);
}

static int fill_before(struct writing *writing, FILE *out)
{
	const struct dump *dump = writing->dump;
	int result = 0;

	for (size_t index = 0; result == 0 && index < dump->window_count; index++) {
		struct profile *window = packed_read(dump->windows[index], writing->error);

		if (window && index + WINDOWS_CONSIDERED >= dump->window_count)
			suspect_consider(&writing->suspect, window);
		result = window ? write_window(out, window, writing->error) : -1;
		profile_free(window);
	}
	return result;
}

static int fill_reason(struct writing *writing, FILE *out)
{
	return json_dumpf(writing->dump->reason, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15)) ||
			       putc('\n', out) < 0
		       ? cannot_write(writing)
		       : 0;
}

static int study_burst(struct profile *window, void *context, struct error *error)
{
	struct writing *writing = context;
	json_t *texts = json_array();
	struct findings findings;

	json_object_set_new(writing->dump->reason, "findings", texts);
	suspect_consider(&writing->suspect, window);
	if (findings_make(&findings, window, error))
		return -1;
	for (size_t index = 0; index < findings.count; index++)
		json_array_append_new(texts, json_string(findings.items[index].text.text));
	if (!findings.count)
		json_array_append_new(texts, json_string(findings_verdict(&findings)));
	if (findings.blocked.text[0])
		json_array_append_new(texts, json_string(findings.blocked.text));
	if (findings.running.text[0])
		json_array_append_new(texts, json_string(findings.running.text));
	return 0;
}

static void take_last_line(int file, struct error *error)
{
	char text[4 * sizeof(*error)], *line;
	ssize_t length = pread(file, text, sizeof(text), 0);

	text[length > 0 ? length - 1 : 0] = '\0';
	line = strrchr(text, '\n');
	line = strstr(line ? line : text, ": ");
	error_format(error, "%s", line ? line + 2 : "spanbpf attach was killed");
}

/* A burst runs in a second loader, so that its cost or failure cannot delay the agent's windows. */
static int run_burst(struct writing *writing, int file, const char *last_flag, struct error *error)
{
	int64_t nanos = writing->dump->settings->dumps->burst_nanos;
	int messages = memfd_create("messages", MFD_CLOEXEC), status = -1;
	char pid[16], duration[32];
	const char *words[16] = { "spanbpf", "attach", "-p",	pid,	    "-d",	duration,
				  "-f",	     "json",   "--why", "--faults", "--stacks", "99" };
	const char **next = words;
	pid_t child;

	if (messages < 0)
		return error_from_errno(error, "make a file in memory");
	snprintf(pid, sizeof(pid), "%d", (int)reason_number(writing->dump->reason, "pid"));
	snprintf(duration, sizeof(duration), "%lldns", (long long)nanos);
	while (*next)
		next++;
	if (writing->dump->settings->no_bpf)
		*next++ = "--no-bpf";
	*next = last_flag;
	child = child_start(
		&(struct child_request){
			.program = "/proc/self/exe",
			.arguments = words,
			.descriptors = { [STDOUT_FILENO] = file, [STDERR_FILENO] = messages } },
		error);
	if (child > 0)
		status = child_wait(child, nanos + BURST_GRACE_NANOS, writing->stop);
	if (child > 0 && status)
		take_last_line(messages, error);
	close(messages);
	return status ? -1 : 0;
}

/* A dump without its burst is still worth having. */
static void take_burst(struct writing *writing)
{
	bool is_of_memory = strcmp(reason_text(writing->dump->reason, "watch"), "rss") == 0;
	struct read_request request = { .take = study_burst, .context = writing };
	int file = create(writing, DUMP_BURST), result;
	struct error error;

	/* --alloc is refused at once if the program lacks the interposer. */
	result = file < 0 ? error_from_errno(&error, "write " DUMP_BURST)
		 : is_of_memory && run_burst(writing, file, "--alloc", &error) == 0
			 ? 0
			 : run_burst(writing, file, NULL, &error);
	if (result == 0 && (fsync(file) != 0 || lseek(file, 0, SEEK_SET) != 0))
		result = error_from_errno(&error, "write " DUMP_BURST);
	if (result == 0)
		result = read_windows(file, &request, &error);
	else if (file >= 0)
		close(file);
	if (result == 0)
		return;
	unlinkat(writing->stage, DUMP_BURST, 0);
	json_object_set_new(writing->dump->reason, "noBurst", json_string(error.message));
}

/*
 * The directory is locked while it is being filled, so that rotation does not take it for a
 * leftover.
 */
static int make_stage(struct writing *writing)
{
	const json_t *reason = writing->dump->reason;
	int64_t nanos = reason_number(reason, "unixNanos");
	time_t seconds = nanos / NANOS_PER_SECOND;
	char date[32];
	struct tm parts;

	strftime(date, sizeof(date), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
	snprintf(writing->name, sizeof(writing->name), ".%s.%03dZ-%s-%s-%d", date,
		 (int)(nanos / NANOS_PER_MILLI % 1000), reason_text(reason, "target"),
		 reason_text(reason, "rule"), (int)reason_number(reason, "pid"));
	flock(writing->directory, LOCK_SH);
	if (mkdirat(writing->directory, writing->name, 0755) == 0)
		writing->stage = openat(writing->directory, writing->name,
					O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (writing->stage < 0)
		cannot_write(writing);
	else
		flock(writing->stage, LOCK_SH);
	flock(writing->directory, LOCK_UN);
	return writing->stage < 0 ? -1 : 0;
}

static int fill_stage(struct writing *writing)
{
	struct dump *dump = writing->dump;

	if (dump->window_count && write_file(writing, DUMP_BEFORE, fill_before))
		return -1;
	if (dump->wants_burst)
		take_burst(writing);
	if (writing->suspect.found)
		json_object_set(dump->reason, "suspect", writing->suspect.found);
	if (write_file(writing, DUMP_REASON, fill_reason))
		return -1;
	if (fsync(writing->stage) != 0 ||
	    renameat(writing->directory, writing->name, writing->directory, writing->name + 1) != 0)
		return cannot_write(writing);
	return 0;
}

int dump_write(struct dump *dump, int stop, struct error *error)
{
	const char *path = dump->settings->dumps->directory;
	struct writing writing = { .dump = dump,
				   .directory = safe_path_make_directory(path, 0755, 0, error),
				   .stage = -1,
				   .stop = stop,
				   .suspect = { .reason = dump->reason },
				   .error = error };
	int result = writing.directory < 0 || make_stage(&writing) || fill_stage(&writing) ? -1 : 0;
	char real[PATH_MAX];

	if (result && writing.suspect.found)
		json_object_set(dump->reason, "suspect", writing.suspect.found);
	if (result)
		json_object_set_new(dump->reason, "error", json_string(error->message));
	else
		json_object_set_new(dump->reason, "dump",
				    json_sprintf("%s/%s", realpath(path, real) ? real : path,
						 writing.name + 1));
	if (writing.stage >= 0)
		close(writing.stage);
	if (writing.directory >= 0) {
		dumps_rotate(writing.directory, dump->settings->dumps, writing.name + 1);
		close(writing.directory);
	}
	json_decref(writing.suspect.found);
	return result;
}

void dump_release(struct dump *dump)
{
	while (dump->window_count)
		blob_drop(dump->windows[--dump->window_count]);
	free(dump->windows);
	settings_drop(dump->settings);
	json_decref(dump->reason);
}
