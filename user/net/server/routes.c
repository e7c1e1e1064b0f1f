/* SPDX-License-Identifier: MIT */
#include "net/server/routes.h"

#include "format/pages/html.h"
#include "net/server/metrics_page.h"
#include "net/server/page_state.h"
#include "net/server/profiles.h"

#include <malloc.h>
#include <microhttpd.h>

#define PPROF "/debug/pprof/"
/* Only the page's script asks for these two. */
#define PAGE_DATA "/page/data"
#define PAGE_STATE "/page/state"

static const struct format page_data = { "page",	  { ".json" }, "",
					 html_write_data, NULL,	       FORMAT_TIMELINE };

static const struct route {
	const char *path, *format; /* a NULL format means the one in the request */
	enum usual usual;
	enum metric metric;
	const char *description;
} routes[] = {
	{ "/", "html", USUAL_RECENT, METRIC_NET, NULL },
	{ PAGE_DATA, "html", USUAL_RECENT, METRIC_NET, NULL },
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

/* What the steps of one answer share. */
struct job {
	FILE *out;
	struct store *store;
	const struct settings *settings;
	struct query *query;
	struct answer *answer;
};

static int check_target(const struct job *job)
{
	const char *target = job->query->target;
	struct words *names = NULL;
	bool is_known = !target || settings_find_target(job->settings, target);

	if (!is_known &&
	    page_list_targets(job->store, job->settings, &names, &job->answer->error) == 0)
		words_for_each(name, names)
			is_known |= strcmp(name, target) == 0;
	words_drop(names);
	if (is_known)
		return 0;
	job->answer->status = MHD_HTTP_NOT_FOUND;
	return error_set(&job->answer->error, "there is no target '%s'; /metrics names them",
			 target);
}

static struct renderer make_renderer(const struct format *format, const struct query *query)
{
	return (struct renderer){
		.format = format,
		.grouping = &query->grouping,
		.selection = &query->selection,
		.normalize = query->normalize,
		.keep_waits = query->keep_waits || (format->traits & FORMAT_DATA),
		.why = query->why,
		.view = { .metric = query->selection.metric,
			  .divisor = 1,
			  .is_for_pyroscope = query->is_for_pyroscope,
			  .fine_key = query->is_for_page ? query->path : NULL },
	};
}

static int write_page(const struct job *job, struct renderer renderer,
		      const struct gathered *gathered, const struct page_request *request,
		      struct error *error)
{
	struct blob_builder builder = { 0 };
	FILE *stream = blob_stream(&builder, error);
	int result =
		stream ? page_write_state(stream, job->store, job->settings, request, error) : -1;
	struct blob *state;

	if (stream)
		putc('\0', stream);
	state = blob_finish(&builder, result, error);
	if (!state)
		return -1;
	renderer.view.live_json = state->bytes;
	result = profiles_write_sum(job->out, renderer, gathered, error);
	blob_drop(state);
	return result;
}

static int render(const struct job *job, const struct route *route, const struct format *format)
{
	struct page_request page = { .query = job->query,
				     .changes = history_state(&job->store->history).changes };
	bool is_one_by_one = strcmp(route->path, "/windows") == 0;
	struct renderer renderer = make_renderer(format, job->query);
	struct error *error = &job->answer->error;
	struct gathered gathered = { 0 };
	int result = profiles_gather(job->store, job->settings, job->query, route->usual,
				     is_one_by_one, &gathered, error);

	job->answer->type = is_one_by_one ? "application/x-ndjson" : type_of(format);
	page.rows = gathered.windows.count;
	if (result) {
		job->answer->status = MHD_HTTP_SERVICE_UNAVAILABLE;
	} else {
		pthread_mutex_lock(&job->store->rendering);
		result = job->query->is_for_page
				 ? write_page(job, renderer, &gathered, &page, error)
			 : is_one_by_one ? profiles_write_each(job->out, renderer, &gathered, error)
					 : profiles_write_sum(job->out, renderer, &gathered, error);
		pthread_mutex_unlock(&job->store->rendering);
	}
	profiles_release(&gathered);
	malloc_trim(0);
	return result;
}

static int answer_with_profile(const struct job *job, const struct route *route)
{
	struct query *query = job->query;
	const struct format *format = format_named(route->format   ? route->format
						   : query->format ? query->format
								   : "json");

	job->answer->status = MHD_HTTP_BAD_REQUEST;
	if (!format || (route->format && query->format))
		return error_set(
			&job->answer->error,
			"format is for /profile, and is one of those in `spanbpf format --help`");
	if (query->is_for_page && !query->target)
		query->target = page_usual_target(job->store, job->settings);
	if (query->selection.metric == METRIC_NET)
		query->selection.metric = route->metric;
	return check_target(job)
		       ? -1
		       : render(job, route,
				strcmp(route->path, PAGE_DATA) == 0 ? &page_data : format);
}

static int answer_route(const struct job *job, const struct request *request)
{
	struct answer *answer = job->answer;
	const char *path = request->path;

	answer->status = MHD_HTTP_SERVICE_UNAVAILABLE;
	answer->type = "text/plain; charset=utf-8";
	for (const struct route *route = routes; route < routes + ARRAY_LENGTH(routes); route++)
		if (strcmp(route->path, path) == 0)
			return answer_with_profile(job, route);
	if (strcmp(path, "/metrics") == 0) {
		enum syntax syntax = exposition_choose(request->accept, job->query->offers_native);

		answer->type = exposition_media_type(syntax);
		answer->rest = metrics_page_write(job->out, job->store, syntax, request->client,
						  &answer->error);
		return answer->rest ? 0 : -1;
	}
	if (strcmp(path, PAGE_STATE) == 0) {
		answer->type = "application/json";
		return page_write_state(job->out, job->store, job->settings,
					&(struct page_request){ 0 }, &answer->error);
	}
	if (strcmp(path, PPROF) == 0 || strcmp(path, "/debug/pprof") == 0) {
		write_index(job->out);
		return 0;
	}
	answer->status = MHD_HTTP_NOT_FOUND;
	return error_set(&answer->error,
			 "there is nothing here; try /, /metrics, /windows, /profile or " PPROF);
}

/* A browser gets the page with the error in it, so that the user can correct the request there. */
static void answer_with_problem(struct job job)
{
	struct blob_builder builder = { 0 };
	struct error ignored;
	struct query query;

	query_init(&query, true);
	query.target = page_usual_target(job.store, job.settings);
	job.out = query_check(&query, &ignored) ? NULL : blob_stream(&builder, &ignored);
	job.answer->type = type_of(format_named("html"));
	job.answer->body = blob_finish(
		&builder,
		!job.out ||
			write_page(&job, make_renderer(format_named("html"), &query),
				   &(struct gathered){ 0 },
				   &(struct page_request){ .query = &query,
							   .problem = job.answer->error.message },
				   &ignored),
		&ignored);
}

bool route_is_lenient(const char *path)
{
	return strncmp(path, PPROF, strlen(PPROF)) == 0 || strcmp(path, "/metrics") == 0;
}

bool route_is_for_page(const char *path)
{
	return strcmp(path, "/") == 0 || strcmp(path, PAGE_DATA) == 0;
}

void route_answer(struct store *store, struct request *request, struct answer *answer)
{
	struct settings *settings = store_settings(store);
	struct blob_builder builder = { 0 };
	struct job job = { NULL, store, settings, &request->query, answer };

	answer->status = request->is_bad ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_SERVICE_UNAVAILABLE;
	job.out = request->is_bad ? NULL : blob_stream(&builder, &answer->error);
	answer->body =
		blob_finish(&builder, job.out ? answer_route(&job, request) : -1, &answer->error);
	if (answer->body) {
		answer->status = MHD_HTTP_OK;
	} else {
		series_text_free(answer->rest);
		answer->rest = NULL;
	}
	if (!answer->body && strcmp(request->path, "/") == 0 && request->accept &&
	    strstr(request->accept, "text/html"))
		answer_with_problem(job);
	settings_drop(settings);
}
