/* SPDX-License-Identifier: MIT */

#include "cli/io/inputs.h"
#include "cli/io/report.h"
#include "cli/io/sink.h"
#include "format/text/diff_table.h"
#include "profile/compare.h"
#include "profile/lookup.h"
#include "profile/normalize.h"
#include "profile/spread.h"

#include <malloc.h>
#include <stdlib.h>

#define MAPPED_BYTES_MIN (1 << 20)

#define REGRESSIONS_SHOWN 10

/*
 * The state of reading one file. Each window is pruned as it arrives, so that the spread is
 * measured on the paths that remain.
 */
struct reading {
	struct sink *sink;
	struct selection selection;
	struct merger *whole, *selected; /* the same merger if no option prunes */
	struct spread *spread;
};

static int add_window(struct reading *reading, struct profile *window, struct error *error)
{
	struct pruning pruning = { 0 };
	const char *unit = reading->sink->options->normalize;
	const uint32_t *sum_indexes;
	quantity units = 0;
	int result = 0;

	if (unit && reading->spread->statistic.kind == STATISTIC_CALLS)
		units = normalize_calls(window, unit);
	if (reading->selected != reading->whole) {
		result = merger_add(reading->whole, window, NULL, error) ||
			 pruning_build(&pruning, &reading->selection, window, error);
		window = pruning.result;
	}
	result = result || merger_add(reading->selected, window, &sum_indexes, error) ||
		 spread_add(reading->spread, window, sum_indexes, units, error);
	pruning_release(&pruning);
	return result ? -1 : 0;
}

static int take_window(struct profile *window, void *context, struct error *error)
{
	struct reading *reading = context;
	struct profile *reshaped = renderer_reshape(&reading->sink->renderer, window, error);
	int result = reshaped ? add_window(reading, reshaped, error) : -1;

	profile_free(reshaped == window ? NULL : reshaped);
	return result;
}

static int read_file(struct reading *reading, const struct options *options, const char *path,
		     struct error *error)
{
	struct inputs inputs = { .options = options, .take = take_window, .context = reading };
	struct statistic statistic = reading->spread->statistic;
	quantity divisor = 1;
	int result = inputs_read(&inputs, path, error);

	inputs_close(&inputs);
	if (result || inputs_check(&inputs, error) ||
	    selection_check(&reading->selection, merger_sum(reading->whole), error) ||
	    (options->normalize &&
	     normalize_divisor(merger_sum(reading->whole), options->normalize, &divisor, error)))
		return error_prefix(error, "%s", path);
	if ((METRIC_BIT(statistic.metric) & METRICS_OPTIONAL &
	     ~merger_sum(reading->whole)->metrics))
		return error_set(error, "%s has no %s to compare; collect it with %s", path,
				 statistic_name(statistic), metrics[statistic.metric].option);
	if (inputs.taken == 1 && options->fail_above_percent >= 0 && statistic_is_time(statistic))
		log_line(
			"warning: %s has one window, so its noise is not known; join several runs with cat, or collect with -w",
			path);
	profile_divide(merger_sum(reading->selected), divisor);
	return 0;
}

static struct profile *read_side(struct sink *sink, const char *path, struct spread *spread,
				 struct error *error)
{
	const struct options *options = sink->options;
	struct reading reading = { sink, options->selection, merger_new(error), NULL, spread };
	struct profile *sum = NULL;

	reading.selection.min_percent = 0;
	reading.selected =
		selection_is_empty(&reading.selection) ? reading.whole : merger_new(error);
	if (reading.whole && reading.selected && read_file(&reading, options, path, error) == 0)
		sum = merger_finish(reading.selected);
	if (reading.selected != reading.whole)
		merger_free(reading.selected);
	merger_free(reading.whole);
	return sum;
}

static int compare_files(struct sink *sink, struct comparison *comparison, struct error *error)
{
	const struct options *options = sink->options;
	struct spread spreads[SIDES] = { { .statistic = comparison->statistic },
					 { .statistic = comparison->statistic } };
	struct profile *profiles[SIDES] = { 0 };
	int result = 0;

	for (int side = 0; result == 0 && side < SIDES; side++) {
		profiles[side] = read_side(sink, options->operands[side], &spreads[side], error);
		result = profiles[side] ? 0 : -1;
	}
	if (result == 0)
		result = comparison_build(comparison, profiles, spreads,
					  options->selection.min_percent, error);
	for (int side = 0; side < SIDES; side++) {
		profile_free(profiles[side]);
		spread_release(&spreads[side]);
	}
	/* --fail-above must not pass a build when it had nothing to compare. */
	if (result == 0 && options->fail_above_percent >= 0 && !comparison->compared)
		return error_set(
			error,
			"no path has a figure for %s in both profiles; --fail-above needs the same spans, with %s",
			statistic_name(comparison->statistic),
			options->statistic <= STATISTIC_MEAN ? "counts" : "histograms");
	return result;
}

static void report_regressions(const struct comparison *comparison)
{
	size_t shown = 0;

	for (uint32_t index = 1;
	     shown < REGRESSIONS_SHOWN && index < comparison->sides[NEW]->path_count; index++) {
		const struct change *change = &comparison->changes[index];

		if (!change->regression)
			continue;
		log_line("regression: the %s of %s went from %s to %s (%s)",
			 statistic_name(comparison->statistic),
			 lookup_spell(comparison->sides[NEW], index).text,
			 statistic_text(comparison->statistic, change->values[OLD]).text,
			 statistic_text(comparison->statistic, change->values[NEW]).text,
			 diff_percent(change->percent).text);
		shown++;
	}
	if (comparison->regressions > shown)
		log_line("and %zu more regressions", comparison->regressions - shown);
	if (statistic_is_time(comparison->statistic) &&
	    comparison->runs[OLD] + comparison->runs[NEW] == SIDES)
		log_line(
			"each side is one run, so a busier machine looks the same; alternate several runs, and join them with cat");
}

/* Adding a span to the code must not fail a build, but its calls may be the regression. */
static void report_added(const struct comparison *comparison)
{
	size_t count = 0;
	uint32_t first = 0;

	for (uint32_t index = 1; index < comparison->sides[NEW]->path_count; index++)
		if (comparison->changes[index].verdict == VERDICT_ADDED &&
		    !comparison->sides[NEW]->paths[index].hidden && count++ == 0)
			first = index;
	if (count)
		log_line(
			"warning: a path that only the new profile has is not judged; there are %zu, such as %s",
			count, lookup_spell(comparison->sides[NEW], first).text);
}

static int write_comparison(struct sink *sink, const struct comparison *comparison,
			    struct error *error)
{
	FILE *out = output_stream(&sink->output, error);

	if (!out ||
	    sink->renderer.format->write_comparison(out, comparison, &sink->renderer.view, error))
		return -1;
	return output_flush(&sink->output, error);
}

static int run(const struct options *options)
{
	bool is_gate = options->fail_above_percent >= 0;
	struct statistic statistic = statistic_choose(
		options->statistic, is_gate ? options->selection.metric : METRIC_NET);
	struct comparison comparison = {
		.statistic = statistic,
		.is_per_run = !statistic_is_per_call(statistic) &&
			      (!options->normalize || statistic.kind != STATISTIC_CALLS),
		.threshold_percent = options->fail_above_percent,
	};
	struct error error;
	struct sink sink;
	int status;

	/*
	 * glibc would raise this threshold during the first file, and the second file's arrays
	 * would then leave holes in the heap as they grow.
	 */
	mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES_MIN);
	if (options->operand_count != SIDES)
		return report_usage("diff needs two profiles; write `spanbpf diff OLD NEW`");
	status = sink_open(&sink, options, SINK_COMPARISON);
	if (status == 0 && (compare_files(&sink, &comparison, &error) ||
			    renderer_check_labels(&sink.renderer, &error) ||
			    write_comparison(&sink, &comparison, &error)))
		status = report_failure(&error);
	else if (status == 0 && is_gate && statistic.kind == STATISTIC_CALLS)
		report_added(&comparison);
	if (status == 0 && comparison.regressions) {
		report_regressions(&comparison);
		status = EXIT_FAILURE;
	}
	comparison_release(&comparison);
	sink_close(&sink);
	return status;
}

const struct command diff_command = {
	.name = "diff",
	.bit = COMMAND_DIFF,
	.summary = "compare two profiles",
	.usage = "diff [OPTION]... OLD NEW",
	.description =
		"Compares two saved profiles by path, for one call and in total. Needs no root.\n"
		"Formats: tree (a table), json, html, folded (two columns) and svg (red and blue).",
	.example = "spanbpf diff --fail-above 10% --statistic p999 main.json branch.json",
	.run = run,
};
