/* SPDX-License-Identifier: MIT */
#include "cli/io/inputs.h"

#include "cli/io/report.h"
#include "code/symbol_stores/debuginfod.h"
#include "code/symbol_stores/symbol_store.h"
#include "format/read/read.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static quantity unix_nanos(const struct inputs *inputs, const struct moment *moment)
{
	return (quantity)moment->nanos +
	       (moment->kind == MOMENT_OFFSET ? inputs->file_start_nanos : 0);
}

static bool has_source(const struct profile *window, bool unnamed, bool inlined)
{
	for (size_t index = 0; index < window->sources.by_hash.count; index++) {
		const struct source *source = window->sources.by_hash.items[index];

		if (source && ((unnamed && source->build_id) || (inlined && source->is_inlined)))
			return true;
	}
	return false;
}

static int take_reframed(struct inputs *inputs, struct profile *window, struct error *error)
{
	struct reframing reframing = inputs->symbols ? symbol_store_begin(inputs->symbols, window)
						     : (struct reframing){ 0 };
	struct profile *reframed;
	int result;

	reframing.drops_inlined = inputs->options->session.no_inlines;
	if (!has_source(window, inputs->symbols, reframing.drops_inlined))
		return inputs->take(window, inputs->context, error);
	reframed = reframe(window, &reframing, error);
	result = reframed ? inputs->take(reframed, inputs->context, error) : -1;
	profile_free(reframed);
	return result;
}

/* A window is in the range if its midpoint is. */
static int filter(struct profile *window, void *context, struct error *error)
{
	struct inputs *inputs = context;
	const struct moment *from = &inputs->options->from, *to = &inputs->options->to;
	quantity middle =
		window->window.start_unix_nanos + (quantity)window->window.duration_nanos / 2;

	if (inputs->file_start_nanos < 0)
		inputs->file_start_nanos = window->window.start_unix_nanos;
	if ((from->kind || to->kind) && !window->window.merged)
		return error_set(error,
				 "it does not say when it was taken; leave out --from and --to");
	if ((from->kind && middle < unix_nanos(inputs, from)) ||
	    (to->kind && middle >= unix_nanos(inputs, to)))
		return 0;
	inputs->taken++;
	return take_reframed(inputs, window, error);
}

int inputs_check(const struct inputs *inputs, struct error *error)
{
	return inputs->taken
		       ? 0
		       : error_set(
				 error,
				 "no window lies between --from and --to; `spanbpf format -f tree` shows when a file starts and how long it is");
}

static int open_symbols(struct inputs *inputs, struct error *error)
{
	const struct text_list *directories = &inputs->options->symbol_directories;

	if (inputs->symbols || (!directories->count && !debuginfod_is_configured()))
		return 0;
	inputs->symbols = symbol_store_new(directories, &inputs->warnings, error);
	return inputs->symbols ? 0 : error_prefix(error, "--symbols");
}

void inputs_close(struct inputs *inputs)
{
	report_warnings(&inputs->warnings);
	symbol_store_free(inputs->symbols);
}

int inputs_read(struct inputs *inputs, const char *path, struct error *error)
{
	struct read_request request = { .take = filter,
					.context = inputs,
					.folded_unit_nanos = inputs->options->folded_unit_nanos };
	bool standard = strcmp(path, "-") == 0;
	const char *name = standard ? "standard input" : path;
	int descriptor;

	if (open_symbols(inputs, error))
		return -1;
	descriptor = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	if (descriptor < 0)
		return error_from_errno(error, "read %s", name);
	inputs->file_start_nanos = -1;
	if (read_windows(descriptor, &request, error))
		return error_prefix(error, "%s", name);
	if (request.cut_line)
		log_line("warning: %s is cut short at line %zu; using the %zu whole %s before that",
			 name, request.cut_line, request.windows,
			 request.windows == 1 ? "window" : "windows");
	return 0;
}
