/* SPDX-License-Identifier: MIT */
#include "net/server/routes.h"

#include "base/now.h"
#include "format/saved/packed.h"
#include "net/metrics/exposition.h"
#include "net/server/controls.h"
#include "net/server/metrics_page.h"
#include "profile/timeline.h"

#include <malloc.h>
#include <microhttpd.h>

#define PPROF "/debug/pprof/"
#define USUAL_LAST_NANOS (900 * NANOS_PER_SECOND)
#define PAGE_TIMELINE_ENTRIES 20000

/* The windows that a route shows when the request names no time. */
enum usual {
	USUAL_RECENT,
	USUAL_LATEST,
	USUAL_COMING
};

static const struct route {
	const char *path, *format; /* a NULL format means the one in the request */
	enum usual usual;
	enum metric metric;
	const char *description;
} routes[] = {
	{ "/", "html", USUAL_RECENT, METRIC_NET, NULL },
	{ "/profile", NULL, USUAL_RECENT, METRIC_NET, NULL },
	{ "/windows", "json", USUAL_RECENT, METRIC_NET, NULL },
	{ PPROF "profile", "pprof", USUAL_COMING, METRIC_NET,
	  "wall time in spans, for the next 30 seconds" },
	{ PPROF "wall", "pprof", USUAL_LATEST, METRIC_NET, "wall time in spans" },
	{ PPROF "calls", "pprof", USUAL_LATEST, METRIC_COUNT, "calls" },
	{ PPROF "cpu", "pprof", USUAL_LATEST, METRIC_ON_CPU, "time on a CPU; needs --sched" },
	{ PPROF "block", "pprof", USUAL_LATEST, METRIC_BLOCKED, "time blocked; needs --sched" },
	{ PPROF "offcpu", "pprof", USUAL_LATEST, METRIC_OFF_CPU,
	  "time blocked or waiting for a CPU; needs --sched" },
	{ PPROF "heap", "pprof", USUAL_LATEST, METRIC_IN_USE, "bytes in use; needs --alloc" },
	{ PPROF "allocs", "pprof", USUAL_LATEST, METRIC_ALLOCATED,
	  "bytes allocated; needs --alloc" },
	{ PPROF "faults", "pprof", USUAL_LATEST, METRIC_MINOR_FAULTS,
	  "minor page faults; needs --faults" },
	{ PPROF "samples", "pprof", USUAL_LATEST, METRIC_SAMPLES,
	  "sampled stacks; needs --stacks" },
};

static const char *type_of(const struct format *format)
{
	static const char *const types[][2] = {
		{ "html", "text/html; charset=utf-8" },
		{ "svg", "image/svg+xml" },
		{ "pprof", "application/octet-stream" },
	};

	for (size_t index = 0; index < ARRAY_LENGTH(types); index++)
		if (strcmp(format->name, types[index][0]) == 0)
			return types[index][1];
	return strstr(format->extensions[0], ".json") ? "application/json"
						      : "text/plain; charset=utf-8";
}

static void write_index(FILE *out)
{
	fputs("Profiles for `go tool pprof URL`. Each takes seconds=N for the time to come, or last=5m, from= and to=\n"
	      "for the past; with none it is the latest window. target=NAME chooses one target.\n\n",
	      out);
	for (const struct route *route = routes; route < routes + ARRAY_LENGTH(routes); route++)
		if (route->description)
			fprintf(out, "%-22s %s\n", route->path, route->description);
}

static int gather(struct store *store, const struct route *route, const struct query *query,
		  struct window_list *list, struct error *error)
{
	bool says_when =
		query->seconds_nanos || query->last_nanos || query->from_text || query->to_text;
	int64_t to = query->to_unix_nanos, from = query->from_unix_nanos;
	int result;

	if (query->seconds_nanos || (!says_when && route->usual == USUAL_COMING))
		return store_pull(store, query->target,
				  says_when ? query->seconds_nanos : 30 * NANOS_PER_SECOND, list,
				  error);
	if (!query->from_text)
		from = (query->to_text ? to : clock_nanos(CLOCK_REALTIME)) -
		       (query->last_nanos ? query->last_nanos : USUAL_LAST_NANOS);
	pthread_mutex_lock(&store->lock);
	result = history_select(&store->history, query->target, from,
				!says_when && route->usual == USUAL_LATEST ? INT64_MIN : to, list,
				error);
	pthread_mutex_unlock(&store->lock);
	return result;
}

/* Writes one window to `out`; or, if that is NULL, adds the window to the renderer's sum. */
static int take(struct renderer *renderer, const struct blob *packed, FILE *out,
		struct error *error)
{
	struct profile *window = packed_read(packed, error);
	struct profile *reshaped = window ? renderer_reshape(renderer, window, error) : NULL;
	int result = !reshaped ? -1
		     : out     ? renderer_write(renderer, out, reshaped, error)
			       : renderer_add(renderer, reshaped, true, error);

	profile_free(reshaped == window ? NULL : reshaped);
	profile_free(window);
	return result;
}

/* `target` may be NULL. Slices are parts of one window. */
static int write_sum(FILE *out, struct renderer renderer, const struct window_list *list,
		     const char *target, bool are_slices, struct error *error)
{
	int result = renderer_keep_sum(&renderer, error);
	struct profile *sum;

	if (renderer.timeline)
		renderer.timeline->entries_max = PAGE_TIMELINE_ENTRIES;
	for (size_t index = 0; result == 0 && index < list->count; index++)
		if (!target || strcmp(target, list->items[index].target) == 0)
			result = take(&renderer, list->items[index].packed, NULL, error);
	if (result == 0 && list->count)
		result = renderer_check_labels(&renderer, error) ||
			 selection_check(renderer.selection, merger_sum(renderer.merger), error);
	sum = result ? NULL : renderer_sum(&renderer, error);
	if (sum && are_slices && sum->window.merged)
		sum->window.merged = 1;
	result = sum ? renderer_write(&renderer, out, sum, error) : -1;
	renderer_release(&renderer);
	return result;
}

static int write_windows(FILE *out, struct renderer *renderer, const struct window_list *list,
			 bool are_slices, struct error *error)
{
	for (size_t index = 0; index < list->count; index++) {
		const char *target = list->items[index].target;
		size_t first = 0;

		while (strcmp(list->items[first].target, target) != 0)
			first++;
		if (are_slices
			    ? first == index && write_sum(out, *renderer, list, target, true, error)
			    : take(renderer, list->items[index].packed, out, error))
			return -1;
	}
	return 0;
}

static int render(FILE *out, const struct route *route, struct renderer *renderer,
		  const struct query *query, const struct window_list *list,
		  const struct settings *settings, struct error *error)
{
	bool are_slices = query->seconds_nanos != 0;
	struct blob *controls = NULL;
	int result;

	if (strcmp(route->path, "/windows") == 0)
		return write_windows(out, renderer, list, are_slices, error);
	if (strcmp(route->path, "/") == 0) {
		controls = controls_make(query, &settings->targets, list->count, error);
		if (!controls)
			return -1;
		renderer->view.controls = controls->bytes;
	}
	result = write_sum(out, *renderer, list, NULL, are_slices, error);
	blob_drop(controls);
	return result;
}

static int answer_with_profile(FILE *out, struct store *store, const struct route *route,
			       struct query *query, const struct settings *settings,
			       struct answer *answer)
{
	const struct format *format = format_named(route->format   ? route->format
						   : query->format ? query->format
								   : "json");
	struct renderer renderer = { .format = format,
				     .grouping = &query->grouping,
				     .selection = &query->selection,
				     .normalize = query->normalize,
				     .why = query->why };
	struct window_list list = { 0 };
	int result;

	answer->status = MHD_HTTP_BAD_REQUEST;
	if (!format || (route->format && query->format))
		return error_set(
			&answer->error,
			"format is for /profile, and is one of those in `spanbpf format --help`");
	if (query->target && !settings_find_target(settings, query->target)) {
		answer->status = MHD_HTTP_NOT_FOUND;
		return error_set(&answer->error, "there is no target '%s'; /metrics names them",
				 query->target);
	}
	if (query->selection.metric == METRIC_NET)
		query->selection.metric = route->metric;
	renderer.view = (struct view){ .metric = query->selection.metric, .divisor = 1 };
	renderer.keep_waits = query->keep_waits || (format->traits & FORMAT_DATA);
	answer->type =
		strcmp(route->path, "/windows") == 0 ? "application/x-ndjson" : type_of(format);
	result = gather(store, route, query, &list, &answer->error);
	if (result) {
		answer->status = MHD_HTTP_SERVICE_UNAVAILABLE;
	} else {
		pthread_mutex_lock(&store->rendering);
		result = render(out, route, &renderer, query, &list, settings, &answer->error);
		malloc_trim(0);
		pthread_mutex_unlock(&store->rendering);
	}
	window_list_release(&list);
	return result;
}

bool route_is_lenient(const char *path)
{
	return strncmp(path, PPROF, strlen(PPROF)) == 0 || strcmp(path, "/metrics") == 0;
}

void route_answer(struct store *store, const char *path, struct query *query, struct answer *answer)
{
	const struct route *route = routes;
	struct blob_builder builder = { 0 };
	FILE *out = blob_stream(&builder, &answer->error);
	struct settings *settings = store_settings(store);
	int result = 0;

	while (route < routes + ARRAY_LENGTH(routes) && strcmp(route->path, path) != 0)
		route++;
	answer->status = MHD_HTTP_SERVICE_UNAVAILABLE;
	answer->type = "text/plain; charset=utf-8";
	if (!out) {
		result = -1;
	} else if (route < routes + ARRAY_LENGTH(routes)) {
		result = answer_with_profile(out, store, route, query, settings, answer);
	} else if (strcmp(path, "/metrics") == 0) {
		answer->type = EXPOSITION_TYPE;
		answer->rest = metrics_page_write(out, store, &answer->error);
		result = answer->rest ? 0 : -1;
	} else if (strcmp(path, PPROF) == 0 || strcmp(path, "/debug/pprof") == 0) {
		write_index(out);
	} else {
		answer->status = MHD_HTTP_NOT_FOUND;
		result = error_set(
			&answer->error,
			"there is nothing here; try /, /metrics, /windows, /profile or " PPROF);
	}
	answer->body = blob_finish(&builder, result, &answer->error);
	if (answer->body) {
		answer->status = MHD_HTTP_OK;
	} else {
		series_text_free(answer->rest);
		answer->rest = NULL;
	}
	settings_drop(settings);
}
