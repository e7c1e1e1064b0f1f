/* SPDX-License-Identifier: MIT */
#include "cli/commands/record.h"

#include "base/array.h"
#include "base/now.h"
#include "cli/io/report.h"
#include "cli/io/signals.h"
#include "cli/io/sink.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define PROGRESS_NANOS (500 * NANOS_PER_MILLI)
#define NEVER INT64_MAX

struct recording {
	const struct options *options;
	struct sink sink;
	struct signals signals;
	struct target *target;
	/* an empty tree that sums the losses of all windows */
	struct profile *losses;
	int64_t start, end, next_window, next_progress; /* CLOCK_MONOTONIC */
	int64_t windows;
	bool stop_asked, progress_shown;
};

static void clear_progress(struct recording *recording)
{
	if (recording->progress_shown)
		fputs("\r\033[K", stderr);
	fflush(stderr);
	recording->progress_shown = false;
}

static int show_progress(struct recording *recording, int64_t now, struct error *error)
{
	uint64_t calls;

	if (session_count_calls(recording->target->session, &calls, error))
		return -1;
	fprintf(stderr, "\rcollecting: %.1fs", (double)(now - recording->start) / NANOS_PER_SECOND);
	if (recording->end != NEVER)
		fprintf(stderr, " of %s", quantity_time(recording->options->duration_nanos).text);
	fprintf(stderr, ", %s calls; Ctrl-C stops\033[K", quantity_count(calls).text);
	fflush(stderr);
	recording->progress_shown = true;
	recording->next_progress = now + PROGRESS_NANOS;
	return 0;
}

static void show_warnings(struct recording *recording)
{
	struct warnings *warnings = session_warnings(recording->target->session);

	if (warnings->shown < warnings->count)
		clear_progress(recording);
	report_warnings(warnings);
}

static int end_window(struct recording *recording, bool last, struct error *error)
{
	struct profile *window = session_end_window(recording->target->session, last, error);

	clear_progress(recording);
	if (!window)
		return -1;
	for (size_t index = 0; index < window->loss_count; index++)
		if (profile_add_loss(recording->losses, window->losses[index].cause,
				     window->losses[index].count, error))
			return -1;
	if (!window->pid)
		window->pid = recording->target->pid;
	recording->windows++;
	return sink_add(&recording->sink, window, false, error);
}

static void take_signals(struct recording *recording)
{
	struct target *target = recording->target;
	bool from_terminal;
	int number;

	while ((number = signals_next(&recording->signals, &from_terminal))) {
		if (!signal_means_stop(number))
			continue;
		if (!target->forward_signal)
			recording->stop_asked = true;
		else if (!from_terminal)
			target->forward_signal(target, number);
	}
}

static int64_t earlier(int64_t first, int64_t second)
{
	return first < second ? first : second;
}

static void wait_for_work(struct recording *recording)
{
	struct pollfd descriptors[] = {
		{ .fd = recording->signals.descriptor, .events = POLLIN },
		{ .fd = recording->target->descriptor, .events = POLLIN },
		{ .fd = session_descriptor(recording->target->session), .events = POLLIN },
	};
	int64_t due =
		earlier(earlier(recording->end, recording->next_window), recording->next_progress);
	int64_t nanos = earlier(due - clock_nanos(CLOCK_MONOTONIC), TARGET_TEND_NANOS);

	ppoll(descriptors, ARRAY_LENGTH(descriptors),
	      &(struct timespec){ .tv_nsec = nanos > 0 ? nanos : 0 }, NULL);
}

/* Returns when it is time for the last window. */
static int collect(struct recording *recording, struct error *error)
{
	int64_t period = recording->options->window_nanos;

	while (!recording->sink.output.reader_left) {
		int64_t now;

		show_warnings(recording);
		session_expect_window_end(recording->target->session,
					  earlier(recording->end, recording->next_window));
		wait_for_work(recording);
		take_signals(recording);
		if (recording->target->tend(recording->target, error))
			return -1;
		now = clock_nanos(CLOCK_MONOTONIC);
		if (recording->stop_asked || recording->target->ended || now >= recording->end)
			break;
		if (now >= recording->next_window) {
			/*
			 * After a stall, one long window covers it. No empty windows are made up.
			 */
			recording->next_window = now + period - (now - recording->start) % period;
			if (end_window(recording, false, error))
				return -1;
		}
		if (now >= recording->next_progress && show_progress(recording, now, error))
			return -1;
	}
	return recording->target->finish(recording->target, error);
}

static void start_clocks(struct recording *recording)
{
	const struct options *options = recording->options;
	/* A command that the loader started has the terminal to itself. */
	bool progress = isatty(STDERR_FILENO) && !recording->target->forward_signal;

	recording->start = clock_nanos(CLOCK_MONOTONIC);
	recording->end =
		options->duration_nanos ? recording->start + options->duration_nanos : NEVER;
	recording->next_window =
		options->window_nanos ? recording->start + options->window_nanos : NEVER;
	recording->next_progress = progress ? recording->start : NEVER;
}

static void report_ending(struct recording *recording)
{
	const struct session_options *collected = &recording->options->session;
	const struct target *target = recording->target;
	struct caption hint = { "" };
	struct error warning;

	show_warnings(recording);
	if (renderer_check_labels(&recording->sink.renderer, &warning))
		log_line("warning: %s", warning.message);
	if (target->warning.message[0])
		log_line("warning: %s", target->warning.message);
	report_losses(recording->losses);
	if (!session_programs_seen(target->session) && !recording->losses->loss_count)
		log_line(
			"warning: the command ran no program with spans; mark code with SPANBPF_SPAN and link libspanbpf, and let wrappers pass on the environment");
	if (target->ended && !target->forward_signal)
		log_line("process %d has ended", target->pid);
	if (recording->options->output_path && isatty(STDERR_FILENO))
		log_line("wrote %s", recording->options->output_path);
	if (!collected->why && !collected->slow.count)
		hint = findings_hint(merger_sum(recording->sink.renderer.merger));
	if (hint.text[0])
		log_line("hint: %s", hint.text);
	sink_report_findings(&recording->sink);
}

/* After a failure, whatever was collected is still written if possible. */
static int record_target(struct recording *recording)
{
	struct error error, later_error;
	int failed;

	if (!recording->target->forward_signal)
		log_line("attached to process %d", recording->target->pid);
	if (session_notice(recording->target->session))
		log_line("%s", session_notice(recording->target->session));
	start_clocks(recording);
	failed = collect(recording, &error);
	failed |= end_window(recording, true, failed ? &later_error : &error);
	if (recording->windows)
		failed |= sink_finish(&recording->sink, failed ? &later_error : &error);
	if (failed || session_check_result(recording->target->session, &error) ||
	    (recording->target->check_result &&
	     recording->target->check_result(recording->target, &error)))
		return report_failure(&error);
	report_ending(recording);
	return 0;
}

int record(const struct options *options, target_maker *make_target)
{
	struct recording recording = { .options = options, .signals.descriptor = -1 };
	int status = sink_open(&recording.sink, options, SINK_WINDOWS);
	struct error error;

	if (status == 0) {
		recording.losses = profile_new(&error);
		if (recording.losses && signals_open(&recording.signals, &error) == 0)
			recording.target =
				make_target(options, &recording.signals.old_mask, &error);
		status = recording.target ? record_target(&recording) : report_failure(&error);
	}
	sink_close(&recording.sink);
	signals_close(&recording.signals);
	if (recording.target) {
		int own_status;

		/* target->free waits for a running command. Let Ctrl-C or kill end that wait. */
		if (!recording.target->ended && recording.target->forward_signal)
			signals_allow_stop();
		own_status = recording.target->free(recording.target);
		status = status ? status : own_status;
	}
	profile_free(recording.losses);
	return status;
}
