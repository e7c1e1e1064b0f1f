/* SPDX-License-Identifier: MIT */
#include "base/now.h"
#include "cli/io/report.h"
#include "cli/io/signals.h"
#include "cli/io/sink.h"
#include "cli/top/terminal.h"
#include "cli/top/top_draw.h"

#include <poll.h>
#include <unistd.h>

#define FIRST_WINDOW_NANOS (250 * NANOS_PER_MILLI)

struct top {
	struct options options; /* a copy, with output_path filled in */
	char default_name[64];
	struct sink sink; /* gathers every window */
	struct signals signals;
	struct target *target;
	struct top_view view;
	int64_t next_window;
	bool saved, quit;
};

static int end_window(struct top *top, bool last, struct error *error)
{
	struct profile *window = session_end_window(top->target->session, last, error);
	struct warnings *warnings = session_warnings(top->target->session);

	top->next_window =
		last ? INT64_MAX : clock_nanos(CLOCK_MONOTONIC) + top->options.window_nanos;
	top->view.ended = last;
	if (!window || top_view_show(&top->view, window, error))
		return -1;
	if (warnings->shown < warnings->count)
		top->view.message = warnings->items[warnings->shown++];
	return sink_add(&top->sink, window, false, error);
}

/* A failure to save is shown on the screen, and does not end `top`. */
static void save(struct top *top)
{
	struct output *output = &top->sink.output;
	struct error *message = &top->view.message;

	output_close(output);
	if (output_open(output, top->options.output_path, message) ||
	    sink_finish(&top->sink, message))
		return;
	error_format(message, "saved everything since the start to %s", top->options.output_path);
	top->saved = true;
}

static int take_keys(struct top *top, size_t page_rows, struct error *error)
{
	int key;

	while (!top->quit && (key = getch()) != ERR) {
		int action = top_view_press(&top->view, key, page_rows, error);

		if (action < 0)
			return -1;
		if (action == TOP_SAVE)
			save(top);
		top->quit = action == TOP_QUIT;
	}
	return 0;
}

static void wait_for_work(struct top *top)
{
	struct pollfd descriptors[] = {
		{ .fd = STDIN_FILENO, .events = POLLIN },
		{ .fd = top->signals.descriptor, .events = POLLIN },
		{ .fd = top->view.ended ? -1 : top->target->descriptor, .events = POLLIN },
		{ .fd = top->view.ended ? -1 : session_descriptor(top->target->session),
		  .events = POLLIN },
	};
	int64_t nanos = top->next_window - clock_nanos(CLOCK_MONOTONIC);
	bool from_terminal;
	int number;

	nanos = nanos < 0 ? 0 : nanos < TARGET_TEND_NANOS ? nanos : TARGET_TEND_NANOS;
	ppoll(descriptors, ARRAY_LENGTH(descriptors), &(struct timespec){ .tv_nsec = nanos }, NULL);
	top->quit = descriptors[0].revents & (POLLHUP | POLLERR);
	while ((number = signals_next(&top->signals, &from_terminal))) {
		top->quit |= signal_means_stop(number);
		if (number == SIGWINCH)
			terminal_resize();
	}
}

static int show(struct top *top, struct error *error)
{
	int64_t first = top->options.window_nanos < FIRST_WINDOW_NANOS ? top->options.window_nanos
								       : FIRST_WINDOW_NANOS;

	top->next_window = clock_nanos(CLOCK_MONOTONIC) + first;
	while (!top->quit) {
		size_t page_rows = top_draw(&top->view, top->target->pid);

		session_expect_window_end(top->target->session, top->next_window);
		wait_for_work(top);
		if (take_keys(top, page_rows, error) ||
		    (!top->view.ended && top->target->tend(top->target, error)))
			return -1;
		if (!top->view.ended &&
		    (top->target->ended || clock_nanos(CLOCK_MONOTONIC) >= top->next_window) &&
		    end_window(top, top->target->ended, error))
			return -1;
	}
	return 0;
}

static int attach_and_show(struct top *top, struct error *error)
{
	struct terminal terminal;
	int result;

	if (signals_open(&top->signals, error))
		return -1;
	top->target = target_attach(top->options.pid, &top->options.session, error);
	if (top->target && session_notice(top->target->session))
		log_line("%s", session_notice(top->target->session));
	if (!top->target || terminal_open(&terminal, error))
		return -1;
	result = show(top, error);
	terminal_close(&terminal);
	if (top->saved)
		log_line("wrote %s", top->options.output_path);
	if (result || !top->options.session.why)
		return result;
	if (findings_make(&top->sink.renderer.findings, merger_sum(top->sink.renderer.merger),
			  error))
		return -1;
	findings_write(stdout, &top->sink.renderer.findings, output_columns(NULL));
	return 0;
}

static int open_sink(struct top *top)
{
	const struct format *format =
		format_named(top->options.format_name ? top->options.format_name : "json");
	time_t now = time(NULL);
	char stamp[24] = "";
	struct tm parts;

	if (top->options.output_path)
		return sink_open(&top->sink, &top->options, SINK_SUM);
	if (localtime_r(&now, &parts))
		strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", &parts);
	snprintf(top->default_name, sizeof(top->default_name), "spanbpf-%d-%s%s", top->options.pid,
		 stamp, format ? format->extensions[0] : "");
	top->options.output_path = top->default_name;
	/* The output is not checked now: `top` must work in a directory that is not writable. */
	return sink_prepare(&top->sink, &top->options, SINK_SUM);
}

static int run(const struct options *options)
{
	struct top top = { .options = *options,
			   .signals.descriptor = -1,
			   .view = { .sort = TOP_NET, .keep_waits = options->keep_waits } };
	struct error error;
	int status;

	if (!options->pid || options->operand_count)
		return report_usage("top needs one process; name it with -p PID");
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return report_usage(
			"top needs a terminal; for a pipe, use `spanbpf attach -p PID -w 1s`");
	if (!options->window_nanos)
		top.options.window_nanos = NANOS_PER_SECOND;
	status = open_sink(&top);
	if (status == 0 && attach_and_show(&top, &error))
		status = report_failure(&error);
	if (top.target)
		top.target->free(top.target);
	top_view_release(&top.view);
	signals_close(&top.signals);
	sink_close(&top.sink);
	return status;
}

const struct command top_command = {
	.name = "top",
	.bit = COMMAND_TOP,
	.summary = "watch a process's call tree live",
	.usage = "top -p PID [OPTION]...",
	.description =
		"Shows the call tree of the last window.\n"
		"Keys: arrows move and fold, s sorts, / filters, c shows calls, p pauses, w saves,\n"
		"q quits.",
	.example = "sudo spanbpf top -p \"$(pgrep -n server)\"",
	.run = run,
};
