/* SPDX-License-Identifier: MIT */
#include "net/client/fetch.h"

#include "base/quantity.h"
#include "net/client/client.h"

#include <stdlib.h>
#include <string.h>

#define USUAL_NANOS (10 * NANOS_PER_SECOND)

/*
 * The URL may be the agent's own, or one of its routes as `go tool pprof` takes them. Returns the
 * former, which the caller frees; or NULL.
 */
static char *without_pprof_route(const char *url)
{
	const char *route = strstr(url, "/debug/pprof");
	char *shorter;

	if (!route)
		return strdup(url);
	return asprintf(&shorter, "%.*s/%s", (int)(route - url), url, route + strcspn(route, "?")) <
			       0
		       ? NULL
		       : shorter;
}

static bool names_a_time(const char *url)
{
	const char *query = strchr(url, '?');

	return query && (strstr(query, "seconds=") || strstr(query, "last=") ||
			 strstr(query, "from=") || strstr(query, "to="));
}

int fetch_windows(const struct fetch_settings *settings, struct error *error)
{
	int64_t last = settings->last_nanos, ahead = settings->duration_nanos;
	const char *query[3] = { NULL }, **next = query, *seconds;
	struct exchange exchange = { .route = "/windows", .query = query, .download = stdout };
	char when[64], target[256];
	struct client client = { 0 };
	struct client_settings agent = settings->client;
	char *url = without_pprof_route(agent.url);
	int result;

	if (!url)
		return error_no_memory(error);
	agent.url = url;
	if (!last && !ahead && !names_a_time(url))
		ahead = USUAL_NANOS;
	snprintf(when, sizeof(when), "%s=%lldns", last ? "last" : "seconds",
		 (long long)(last ? last : ahead));
	snprintf(target, sizeof(target), "target=%s", settings->target ? settings->target : "");
	if (last || ahead)
		*next++ = when;
	if (settings->target)
		*next = target;
	seconds = strstr(url, "seconds=");
	exchange.extra_nanos =
		ahead || !seconds ? ahead
				  : (strtol(seconds + strlen("seconds="), NULL, 10) % 3600 + 1) *
					    NANOS_PER_SECOND;
	result = client_send(&client, &agent, &exchange, error);
	client_release(&client);
	free(url);
	if (result == 0 && fflush(stdout) != 0)
		return error_from_errno(error, "keep the answer");
	if (result == 0 && !exchange.downloaded)
		return error_set(
			error,
			"the agent has no window for that time; check that its target is running, and its schedule is on");
	return result;
}
