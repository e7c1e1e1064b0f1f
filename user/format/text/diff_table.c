/* SPDX-License-Identifier: MIT */
#include "format/text/diff_table.h"

#include "base/array.h"
#include "explain/caption.h"
#include "format/text/table.h"
#include "profile/compare.h"

#include <math.h>
#include <stdlib.h>

enum column {
	OLD_CALLS,
	NEW_CALLS,
	OLD_EACH,
	NEW_EACH,
	EACH_CHANGE,
	NOISE,
	OLD_SUM,
	NEW_SUM,
	SUM_CHANGE,
	VERDICT,
	COLUMNS
};

struct subject {
	const struct comparison *comparison;
	enum metric metric; /* of the columns that are not for one call */
};

struct quantity_text diff_percent(double percent)
{
	struct quantity_text text = { "-" };

	if (!isnan(percent))
		snprintf(text.text, sizeof(text.text),
			 fabs(percent) < 999.95 ? "%+.1f%%"
			 : fabs(percent) < 1e9	? "%+.0f%%"
						: "%+.1e%%",
			 percent);
	return text;
}

const char *diff_verdict(const struct comparison *comparison, enum verdict verdict)
{
	if (!statistic_is_time(comparison->statistic) &&
	    (verdict == VERDICT_SLOWER || verdict == VERDICT_FASTER))
		return verdict == VERDICT_SLOWER ? "more" : "less";
	return verdict_names[verdict];
}

static struct quantity_text cell(const void *context, uint32_t index, size_t column)
{
	const struct comparison *comparison = ((const struct subject *)context)->comparison;
	enum metric metric = ((const struct subject *)context)->metric;
	const struct change *change = &comparison->changes[index];
	const struct path *old = &comparison->sides[OLD]->paths[index],
			  *new = &comparison->sides[NEW]->paths[index];
	struct quantity_text text = { "" };

	switch (column) {
	case OLD_CALLS:
	case NEW_CALLS:
		return quantity_count((column == OLD_CALLS ? old : new)->values[METRIC_COUNT]);
	case OLD_EACH:
	case NEW_EACH:
		return statistic_text(comparison->statistic,
				      change->values[column == OLD_EACH ? OLD : NEW]);
	case EACH_CHANGE:
		return diff_percent(change->percent);
	case NOISE:
		text = diff_percent(change->noise_percent);
		text.text[0] = isnan(change->noise_percent) ? '-' : ' ';
		return text;
	case OLD_SUM:
	case NEW_SUM:
		return metric_text(metric, path_value(column == OLD_SUM ? old : new, metric));
	case SUM_CHANGE:
		return diff_percent(
			percent_change(path_value(old, metric), path_value(new, metric)));
	default:
		if (change->verdict != VERDICT_SAME && change->verdict != VERDICT_UNKNOWN)
			snprintf(text.text, sizeof(text.text), "%s",
				 change->regression ? "FAIL"
						    : diff_verdict(comparison, change->verdict));
		return text;
	}
}

static int order_by_change(struct walk *walk, const struct comparison *comparison,
			   enum metric metric, struct error *error)
{
	const struct profile *old = comparison->sides[OLD], *new = comparison->sides[NEW];
	quantity *changes = calloc(new->path_count, sizeof(*changes));
	int result;

	if (!changes)
		return error_no_memory(error);
	for (size_t index = 1; index < new->path_count; index++)
		changes[index] = fabsl(path_value(&new->paths[index], metric) -
				       path_value(&old->paths[index], metric));
	result = walk_build(walk, new, changes, error);
	free(changes);
	return result;
}

int diff_table_write(FILE *out, const struct comparison *comparison, const struct view *view,
		     struct error *error)
{
	static const size_t least_needed[] = { OLD_SUM, OLD_CALLS, NEW_CALLS, NEW_SUM };
	static const char *const labels[SIDES] = { "old: ", "new: " };
	char old_each[32], new_each[32], old_sum[32], new_sum[32];
	const char *titles[COLUMNS] = { "old calls", "new calls", old_each, new_each, "change",
					"noise",     old_sum,	  new_sum,  "change", "" };
	struct table table = {
		.profile = comparison->sides[NEW],
		.titles = titles,
		.column_count = COLUMNS,
		.least_needed = least_needed,
		.least_needed_count = ARRAY_LENGTH(least_needed),
		.cell = cell,
		.context = &(struct subject){ comparison, view->metric },
		.blame_title = "now blocked by",
	};

	snprintf(old_sum, sizeof(old_sum), "old %s", metrics[view->metric].option_name);
	snprintf(new_sum, sizeof(new_sum), "new %s", metrics[view->metric].option_name);
	snprintf(old_each, sizeof(old_each), "old %s", statistic_name(comparison->statistic));
	snprintf(new_each, sizeof(new_each), "new %s", statistic_name(comparison->statistic));
	if (order_by_change(&table.walk, comparison, view->metric, error))
		return -1;
	for (int side = 0; side < SIDES; side++)
		caption_write(out, labels[side], caption_of(comparison->sides[side], false));
	table_write(out, &table, view->columns);
	for (int side = 0; side < SIDES; side++)
		caption_write(out, labels[side], caption_of_estimates(comparison->sides[side]));
	for (int side = 0; side < SIDES; side++)
		for (size_t index = 0; index < comparison->sides[side]->loss_count; index++)
			caption_write(out, side == OLD ? "lost in old: " : "lost in new: ",
				      caption_of_loss(&comparison->sides[side]->losses[index]));
	walk_release(&table.walk);
	return 0;
}
