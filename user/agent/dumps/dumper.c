/* SPDX-License-Identifier: MIT */
#include "agent/dumps/dumper.h"

#include "agent/dumps/command.h"
#include "agent/dumps/reason.h"
#include "agent/dumps/rotation.h"
#include "base/log.h"
#include "os/safe_path.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `job` */
#define for_each_job(job, dumper) \
	for (struct dump_job *job = (dumper)->jobs; job < (dumper)->jobs + DUMPS_AT_ONCE; job++)
/* NOLINTEND(bugprone-macro-parentheses) */

int dumper_init(struct dumper *dumper, struct error *error)
{
	*dumper = (struct dumper){ .progress = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				   .stop = eventfd(0, EFD_CLOEXEC) };
	return dumper->progress < 0 || dumper->stop < 0 ? error_from_errno(error, "make an eventfd")
							: 0;
}

/* Acquire: pairs with the release in reach, after which the job's thread only reads its reason. */
static enum job_stage stage_of(const struct dump_job *job)
{
	return __atomic_load_n(&job->stage, __ATOMIC_ACQUIRE);
}

static void reach(struct dump_job *job, enum job_stage stage)
{
	__atomic_store_n(&job->stage, stage, __ATOMIC_RELEASE);
	eventfd_write(job->dumper->progress, 1);
}

static void write_and_tell(struct dump_job *job)
{
	const char *suspect;
	struct error error;

	job->has_failed = dump_write(&job->dump, job->dumper->stop, &error);
	suspect = reason_text(json_object_get(job->dump.reason, "suspect"), "text");
	if (job->has_failed)
		log_line("warning: a dump of %s is lost: %s",
			 reason_text(job->dump.reason, "target"), error.message);
	else
		log_line("wrote %s%s%s", reason_text(job->dump.reason, "dump"), suspect ? ": " : "",
			 suspect ? suspect : "");
	reach(job, JOB_WRITTEN);
	job->command_has_failed = dump_run_command(&job->dump, &error);
	if (job->command_has_failed)
		log_line("warning: %s", error.message);
}

static void tidy(const struct dump_settings *settings)
{
	struct error ignored;
	int directory = safe_path_make_directory(settings->directory, 0755, 0, &ignored);

	if (directory < 0)
		return;
	dumps_rotate(directory, settings, "");
	close(directory);
}

/* A job with no reason only tidies the directory. */
static void *work(void *context)
{
	struct dump_job *job = context;

	if (job->dump.reason)
		write_and_tell(job);
	else
		tidy(job->dump.settings->dumps);
	reach(job, JOB_DONE);
	return NULL;
}

static void skip(struct dumper *dumper, struct dump *dump)
{
	if (dump->reason)
		log_line(
			"warning: a dump of %s is lost, as too many are under way; lengthen the cool-downs",
			reason_text(dump->reason, "target"));
	dumper->skipped += dump->reason != NULL;
	dump_release(dump);
}

static void start(struct dump_job *job)
{
	job->stage = JOB_WRITING;
	if (pthread_create(&job->thread, NULL, work, job) == 0)
		return;
	skip(job->dumper, &job->dump);
	job->stage = JOB_FREE;
}

void dumper_add(struct dumper *dumper, struct dump dump, bool held)
{
	const char *no_burst = held ? "the target was above the CPU ceiling" : NULL;
	struct dump_job *free_job = NULL;

	for_each_job(job, dumper) {
		if (stage_of(job) == JOB_FREE)
			free_job = job;
		else if (stage_of(job) == JOB_WRITING && job->dump.wants_burst && !no_burst)
			no_burst = "another dump's burst was under way";
	}
	if (dump.wants_burst && no_burst)
		json_object_set_new(dump.reason, "noBurst", json_string(no_burst));
	dump.wants_burst &= !no_burst;
	if (!free_job) {
		skip(dumper, &dump);
		return;
	}
	*free_job = (struct dump_job){ .dump = dump, .dumper = dumper, .stage = JOB_HELD };
	if (!held)
		start(free_job);
}

void dumper_resume(struct dumper *dumper, const char *target)
{
	for_each_job(job, dumper)
		if (stage_of(job) == JOB_HELD &&
		    (!target || strcmp(target, reason_text(job->dump.reason, "target")) == 0))
			start(job);
}

void dumper_tidy(struct dumper *dumper, struct settings *settings)
{
	if (settings->dumps)
		dumper_add(dumper, (struct dump){ .settings = settings_hold(settings) }, false);
}

static int add_text(const char *text, size_t size, void *builder)
{
	blob_add(builder, text, size);
	return 0;
}

static struct blob *json_to_blob(const json_t *value)
{
	struct blob_builder builder = { 0 };
	struct error ignored;

	return blob_finish(&builder, json_dump_callback(value, add_text, &builder, JSON_COMPACT),
			   &ignored);
}

static void annotate_dump(const json_t *reason, struct net_link *net_link)
{
	const char *path = reason_text(reason, "dump");
	struct error text;

	error_format(&text, "%s; %s %s", reason_text(reason, "text"),
		     path ? "the dump is" : "its dump could not be written", path ? path : "");
	net_link_send_annotation(
		net_link, reason_text(reason, "target"),
		&(struct annotation){ .kind = ANNOTATION_DUMP,
				      .start_unix_nanos = reason_number(reason, "unixNanos"),
				      .count = 1,
				      .text = text.message });
}

static void report(struct dump_job *job, struct net_link *net_link)
{
	struct blob *body;

	if (job->is_reported || !job->dump.reason)
		return;
	job->is_reported = true;
	job->dumper->written += !job->has_failed;
	job->dumper->failed += job->has_failed;
	annotate_dump(job->dump.reason, net_link);
	if (!job->dump.settings->dumps->webhook)
		return;
	body = json_to_blob(job->dump.reason);
	net_link_send(net_link, MESSAGE_REPORT, "", body);
	blob_drop(body);
}

static void finish(struct dump_job *job, struct net_link *net_link)
{
	pthread_join(job->thread, NULL);
	report(job, net_link);
	job->dumper->failed_commands += job->command_has_failed;
	dump_release(&job->dump);
	job->stage = JOB_FREE;
	malloc_trim(0);
}

void dumper_tend(struct dumper *dumper, struct net_link *net_link)
{
	eventfd_read(dumper->progress, &(eventfd_t){ 0 });
	for_each_job(job, dumper) {
		enum job_stage stage = stage_of(job);

		if (stage == JOB_WRITTEN)
			report(job, net_link);
		else if (stage == JOB_DONE)
			finish(job, net_link);
	}
}

void dumper_release(struct dumper *dumper, struct net_link *net_link)
{
	dumper_resume(dumper, NULL);
	eventfd_write(dumper->stop, 1);
	for_each_job(job, dumper)
		if (stage_of(job) != JOB_FREE)
			finish(job, net_link);
	close(dumper->progress);
	close(dumper->stop);
}
