/* SPDX-License-Identifier: MIT */
#include "net/metrics/series.h"

#include "net/metrics/exposition.h"
#include "profile/labels.h"
#include "profile/waits.h"
#include "profile/walk.h"

#include <inttypes.h>
#include <spanbpf/key.h>

#define PATH_TEXT_BYTES_MAX 1024
#define OVERFLOW_COLUMNS \
	(METRIC_BIT(METRIC_COUNT) | METRIC_BIT(METRIC_NET) | METRIC_BIT(METRIC_EXCLUSIVE))

/*
 * A path of the window that may get series. Sampled frames get none, and their time stays in their
 * span's exclusive time.
 */
struct candidate {
	uint64_t names_key, key;
	quantity total;
	uint32_t index;
};

struct pass {
	struct series *series;
	const struct text_list *label_keys;
	const struct profile *window;
	struct target_series *target;
	int64_t now_nanos;
	struct error *error;
};

static uint64_t extend_key(uint64_t key, const char *text)
{
	return path_key(key, name_hash(text, strlen(text)));
}

/* A wait's own system calls are waiting too. */
static const char *kind_of(const struct profile *window, uint32_t index)
{
	return path_kind_names[waits_includes(window, index) ? PATH_WAIT
							     : window->paths[index].kind];
}

static const char *label_of(const struct pass *pass, uint32_t index, size_t number)
{
	const char *value =
		labels_find(pass->window->paths[index].labels, pass->label_keys->items[number]);

	return value ? value : "";
}

static void write_path(FILE *out, const struct profile *window, const struct candidate *candidate)
{
	uint32_t line[PROFILE_DEPTH_MAX];
	size_t depth = walk_ancestry(window, candidate->index, line), first = depth - 1;

	for (size_t bytes = 0; first > 0 && (bytes += strlen(window->paths[line[first]].name) + 1) <
						    PATH_TEXT_BYTES_MAX;)
		first--;
	if (first)
		fprintf(out, "[%016" PRIx64 "];", candidate->names_key);
	for (; first < depth; first++) {
		exposition_escape(out, window->paths[line[first]].name, ";\\");
		fputs(first + 1 < depth ? ";" : "", out);
	}
}

/* A NULL candidate stands for all the paths that are over the cap. */
static struct blob *spell_labels(const struct pass *pass, const struct candidate *candidate)
{
	struct blob_builder builder = { 0 };
	FILE *out = blob_stream(&builder, pass->error);

	if (!out)
		return NULL;
	fprintf(out, "%s,path=\"", pass->target->label);
	if (candidate)
		write_path(out, pass->window, candidate);
	fputs(candidate ? "\",span=\"" : NAME_OTHER "\",span=\"", out);
	exposition_escape(out, candidate ? pass->window->paths[candidate->index].name : NAME_OTHER,
			  "");
	fprintf(out, "\",kind=\"%s\"",
		candidate ? kind_of(pass->window, candidate->index) : "overflow");
	for (size_t number = 0; candidate && number < pass->label_keys->count; number++) {
		char name[NAME_BYTES_MAX + 1];

		label_portable_name(name, sizeof(name), "label_", pass->label_keys->items[number]);
		fprintf(out, ",%s=\"", name);
		exposition_escape(out, label_of(pass, candidate->index, number), "");
		putc('"', out);
	}
	putc('\0', out);
	return blob_finish(&builder, 0, pass->error);
}

static struct path_series *find(const struct series *series, uint64_t key)
{
	uint32_t number = key_table_find(&series->paths.by_key, key);

	return number ? &series->paths.items[number - 1] : NULL;
}

static struct path_series *admit(const struct pass *pass, uint64_t key,
				 const struct candidate *candidate)
{
	struct series *series = pass->series;
	struct blob *labels = spell_labels(pass, candidate);
	struct path_series *path = labels ? keyed_array_at(&series->paths, key, pass->error) : NULL;

	if (!path) {
		blob_drop(labels);
		return NULL;
	}
	*path = (struct path_series){ .labels = labels,
				      .key = key,
				      .serial = series->admitted++,
				      .target = (uint32_t)(pass->target - series->targets.items),
				      .columns = candidate ? pass->window->metrics
							   : OVERFLOW_COLUMNS };
	series->count += candidate ? series_count_of(path->columns) : 0;
	return path;
}

static int add_values(const struct pass *pass, struct path_series *into, uint32_t index)
{
	const struct path *path = &pass->window->paths[index];

	for (int metric = 0; metric < METRIC_KINDS; metric++) {
		if (metrics[metric].kind == METRIC_LEVEL && into->window != pass->target->windows)
			into->values[metric] = 0;
		into->values[metric] +=
			(double)(path_value(path, metric) * (metrics[metric].kind == METRIC_SPREAD
								     ? path_value(path, metric)
								     : 1));
	}
	profile_for_each_child(child, pass->window, index)
		if (pass->window->paths[child].kind == PATH_FRAME)
			into->values[METRIC_EXCLUSIVE] +=
				(double)pass->window->paths[child].values[METRIC_NET];
	into->window = pass->target->windows;
	into->seen_nanos = pass->now_nanos;
	return into->columns & SERIES_HISTOGRAM ? durations_add(&into->durations, path, pass->error)
						: 0;
}

static int compare_totals(const void *first, const void *second)
{
	const struct candidate *left = first, *right = second;

	return left->total != right->total
		       ? (left->total < right->total) - (left->total > right->total)
		       : (int)left->index - (int)right->index;
}

/* If the cap leaves no room for all of the new paths, those with the most time come first. */
static int add_new(const struct pass *pass, struct candidate *candidates, size_t count, size_t cap)
{
	size_t reserved = series_count_of(pass->window->metrics) +
			  series_count_of(OVERFLOW_COLUMNS) * pass->series->targets.count;
	uint64_t overflow_key = extend_key(0, pass->target->label);

	qsort(candidates, count, sizeof(*candidates), compare_totals);
	for (const struct candidate *candidate = candidates; candidate < candidates + count;
	     candidate++) {
		bool fits =
			find(pass->series, candidate->key) || pass->series->count + reserved <= cap;
		uint64_t key = fits ? candidate->key : overflow_key;
		struct path_series *path = find(pass->series, key);

		path = path ? path : admit(pass, key, fits ? candidate : NULL);
		if (!path || add_values(pass, path, candidate->index))
			return -1;
		if (!fits)
			path->values[METRIC_NET] = path->values[METRIC_EXCLUSIVE];
		pass->target->paths_over_cap += !fits;
	}
	return 0;
}

static int add_paths(const struct pass *pass, size_t cap)
{
	const struct profile *window = pass->window;
	uint64_t *names_keys = calloc(window->path_count, sizeof(*names_keys));
	struct candidate *candidates = calloc(window->path_count, sizeof(*candidates));
	int result = names_keys && candidates ? 0 : error_no_memory(pass->error);
	size_t count = 0;

	for (uint32_t index = 1; result == 0 && index < window->path_count; index++) {
		const struct path *path = &window->paths[index];
		struct path_series *known;
		uint64_t key;

		if (path->kind == PATH_FRAME)
			continue;
		names_keys[index] = extend_key(names_keys[path->parent], path->name);
		key = extend_key(extend_key(names_keys[index], pass->target->label),
				 kind_of(window, index));
		for (size_t number = 0; number < pass->label_keys->count; number++)
			key = extend_key(key, label_of(pass, index, number));
		known = find(pass->series, key);
		if (known && (window->metrics & ~known->columns)) {
			pass->series->count += series_count_of(window->metrics & ~known->columns);
			known->columns |= window->metrics;
		}
		if (known)
			result = add_values(pass, known, index);
		else
			candidates[count++] =
				(struct candidate){ names_keys[index], key,
						    path->values[METRIC_TOTAL], index };
	}
	result = result ? -1 : add_new(pass, candidates, count, cap);
	free(names_keys);
	free(candidates);
	return result;
}

struct target_series *series_of_target(struct series *series, const char *name, struct error *error)
{
	struct target_series *target = keyed_array_at(&series->targets, extend_key(0, name), error);

	if (target && !target->name[0]) {
		snprintf(target->name, sizeof(target->name), "%s", name);
		snprintf(target->label, sizeof(target->label), "target=\"%s\"", name);
	}
	return target;
}

int series_add(struct series *series, const struct settings *settings, const char *name,
	       const struct profile *window, int64_t now_nanos, struct error *error)
{
	const struct listen_settings *listen = settings->listen;
	struct target_series *target = series_of_target(series, name, error);
	const struct pass pass = { series, &listen->labels, window, target, now_nanos, error };
	size_t cap = (size_t)listen->max_series;

	if (!target)
		return -1;
	target->windows++;
	target->paths_over_cap = 0;
	target->fresh_until_nanos = now_nanos + settings->window_nanos * 2 + NANOS_PER_SECOND;
	target->overhead_nanos +=
		(double)(profile_total(window, METRIC_TOTAL) - profile_total(window, METRIC_NET));
	for (size_t index = 0; index < window->loss_count; index++)
		for (int cause = 0; cause < LOSS_CAUSES; cause++)
			if (strcmp(window->losses[index].cause, loss_name(cause)) == 0)
				target->losses[cause] += (double)window->losses[index].count;
	if (add_paths(&pass, cap))
		return -1;
	/* A reload has lowered the cap, or added columns. Prometheus takes this for a restart. */
	if (series->count > cap)
		series_expire(series, INT64_MAX);
	return 0;
}

void series_expire(struct series *series, int64_t since_nanos)
{
	struct error ignored;
	size_t kept = 0;

	while (kept < series->paths.count && series->paths.items[kept].seen_nanos >= since_nanos)
		kept++;
	if (kept == series->paths.count)
		return;
	key_table_release(&series->paths.by_key);
	series->count = kept = 0;
	for (size_t index = 0; index < series->paths.count; index++) {
		struct path_series path = series->paths.items[index];

		if (path.seen_nanos < since_nanos ||
		    key_table_add(&series->paths.by_key, path.key, (uint32_t)kept + 1, &ignored)) {
			blob_drop(path.labels);
			blob_drop(path.durations.native);
			continue;
		}
		series->paths.items[kept++] = path;
		series->count +=
			path.columns == OVERFLOW_COLUMNS ? 0 : series_count_of(path.columns);
	}
	series->paths.count = kept;
}

void series_release(struct series *series)
{
	series_expire(series, INT64_MAX);
	keyed_array_release(&series->paths);
	keyed_array_release(&series->targets);
}
