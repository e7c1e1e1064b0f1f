/* SPDX-License-Identifier: MIT */
#include "format/text/tree.h"

#include "base/array.h"
#include "explain/caption.h"
#include "format/text/calls.h"
#include "format/text/table.h"
#include "profile/estimate.h"
#include "profile/overhead.h"
#include "profile/waits.h"

#define SLOW_CALLS_SHOWN 3
#define OPTIONAL_COLUMN(metric) (OPTIONAL + (metric)-METRIC_FIRST_OPTIONAL)

enum column {
	CALLS,
	OPEN,
	AGE,
	TOTAL,
	NET,
	EXCLUSIVE,
	SHARE,
	ERROR,
	MEAN,
	P50,
	P99,
	MAX,
	OPTIONAL, /* one for each optional metric */
	FLAG = OPTIONAL + METRIC_OPTIONAL_KINDS,
	COLUMNS
};

struct tree {
	const struct profile *profile;
	quantity whole_nanos;
};

static struct quantity_text cell(const void *context, uint32_t index, size_t column)
{
	static const enum metric times[COLUMNS] = {
		[TOTAL] = METRIC_TOTAL, [NET] = METRIC_NET, [EXCLUSIVE] = METRIC_EXCLUSIVE
	};
	const struct tree *tree = context;
	const struct path *path = &tree->profile->paths[index];
	const quantity *values = path->values;
	struct quantity_text text = { "-" };
	enum metric metric;

	/* A record has only a total, and a wait that has been left out has only calls. */
	if (column > AGE && column != FLAG && !values[METRIC_TOTAL] &&
	    waits_includes(tree->profile, index))
		return text;
	if (path->kind == PATH_RECORD &&
	    ((column >= NET && column <= SHARE) || (column >= OPTIONAL && column != FLAG)))
		return text;
	switch (column) {
	case CALLS:
		return values[METRIC_COUNT] > 0 || values[METRIC_OPEN] > 0
			       ? quantity_count(values[METRIC_COUNT])
			       : text;
	case OPEN:
		return values[METRIC_OPEN] > 0 ? quantity_count(values[METRIC_OPEN]) : text;
	case AGE:
		return path->notes && path->notes->open.count
			       ? quantity_time(path->notes->open.calls[0].duration_nanos)
			       : text;
	case SHARE:
		if (tree->whole_nanos > 0)
			snprintf(text.text, sizeof(text.text), "%.1f",
				 (double)(100 * values[METRIC_NET] / tree->whole_nanos));
		return text;
	case ERROR:
		return estimate_spell_error(path, tree->profile->divisor);
	case MEAN:
		return values[METRIC_COUNT] > 0
			       ? quantity_time(path_call_nanos(path) / values[METRIC_COUNT])
			       : text;
	case P50:
	case P99:
		return path->histogram.count
			       ? quantity_time(path_percentile(path, column == P50 ? PERCENTILE_50
										   : PERCENTILE_99))
			       : text;
	case MAX:
		return values[METRIC_MAX] > 0 ? quantity_time(values[METRIC_MAX]) : text;
	case FLAG:
		return overhead_is_high(path) ? (struct quantity_text){ "~" }
					      : (struct quantity_text){ "" };
	case TOTAL:
	case NET:
	case EXCLUSIVE:
		return quantity_time(values[times[column]]);
	default:
		metric = METRIC_FIRST_OPTIONAL + (int)(column - OPTIONAL);
		return metrics[metric].title && (tree->profile->metrics & METRIC_BIT(metric))
			       ? metric_text(metric, path_value(path, metric))
			       : text;
	}
}

int tree_write(FILE *out, const struct profile *profile, const struct view *view,
	       struct error *error)
{
	const char *titles[COLUMNS] = { "calls", "open", "age", "total", "net", "excl",	    "net%",
					"error", "mean", "p50", "p99",	 "max", [FLAG] = "" };
	static const size_t least_needed[] = { P50,
					       MEAN,
					       SHARE,
					       OPTIONAL_COLUMN(METRIC_INVOLUNTARY_SWITCHES),
					       OPTIONAL_COLUMN(METRIC_VOLUNTARY_SWITCHES),
					       TOTAL,
					       EXCLUSIVE,
					       AGE };
	struct tree tree = { profile, profile_total(profile, METRIC_NET) };
	struct table table = { profile, { 0 },	      titles,
			       COLUMNS, least_needed, ARRAY_LENGTH(least_needed),
			       cell,	&tree,	      "blocked by" };
	bool flagged = false;

	for (int extra = 0; extra < METRIC_OPTIONAL_KINDS; extra++)
		titles[OPTIONAL + extra] = metrics[METRIC_FIRST_OPTIONAL + extra].title;
	if (walk_build_by(&table.walk, profile, view->metric, error))
		return -1;
	if (view->continued)
		putc('\n', out);
	caption_write(out, "", caption_of(profile, view->windowed));
	if (table.walk.count)
		table_write(out, &table, view->columns);
	else
		fputs("no span was open or ended in this time\n", out);
	for (size_t step = 0; step < table.walk.count; step++)
		flagged |= overhead_is_high(&profile->paths[table.walk.order[step]]);
	if (flagged)
		fputs("~ over a quarter of the total was the profiler's own work, so net is rough\n",
		      out);
	caption_write(out, "", caption_of_estimates(profile));
	if (profile->waits_nanos > 0)
		fprintf(out, "%s of waiting for work is left out; --waits shows it\n",
			quantity_time(profile->waits_nanos).text);
	for (size_t index = 0; index < profile->loss_count; index++)
		caption_write(out, "lost: ", caption_of_loss(&profile->losses[index]));
	walk_release(&table.walk);
	return calls_write_worst(out, profile, SLOW_CALLS_SHOWN, error);
}
