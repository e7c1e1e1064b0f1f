/* SPDX-License-Identifier: MIT */
#include "net/client/fetch.h"

#include "base/quantity.h"
#include "net/client/client.h"

#include <string.h>

#define USUAL_NANOS (10 * NANOS_PER_SECOND)

/* The URL may be the agent's, or one of its routes as `go tool pprof` takes them. */
static void cut_pprof_route(json_t *settings)
{
	const char *url = setting_text(settings, "url"), *route = strstr(url, "/debug/pprof");

	if (route)
		json_object_set_new(settings, "url",
				    json_sprintf("%.*s/%s", (int)(route - url), url,
						 route + strcspn(route, "?")));
}

static bool names_a_time(const char *url)
{
	const char *query = strchr(url, '?');

	return query && (strstr(query, "seconds=") || strstr(query, "last=") ||
			 strstr(query, "from=") || strstr(query, "to="));
}

int fetch_windows(json_t *settings, struct error *error)
{
	int64_t last = setting_whole(settings, "last"), ahead = setting_whole(settings, "duration");
	const char *query[3] = { NULL }, **next = query, *seconds;
	struct exchange exchange = { .route = "/windows", .query = query, .download = stdout };
	char when[64], target[256];
	struct client client = { 0 };
	int result;

	cut_pprof_route(settings);
	if (!last && !ahead && !names_a_time(setting_text(settings, "url")))
		ahead = USUAL_NANOS;
	snprintf(when, sizeof(when), "%s=%lldns", last ? "last" : "seconds",
		 (long long)(last ? last : ahead));
	snprintf(target, sizeof(target), "target=%s",
		 setting(settings, "target") ? setting_text(settings, "target") : "");
	if (last || ahead)
		*next++ = when;
	if (setting(settings, "target"))
		*next = target;
	seconds = strstr(setting_text(settings, "url"), "seconds=");
	exchange.extra_nanos =
		ahead || !seconds ? ahead
				  : (strtol(seconds + strlen("seconds="), NULL, 10) % 3600 + 1) *
					    NANOS_PER_SECOND;
	result = client_send(&client, settings, &exchange, error);
	client_release(&client);
	if (result == 0 && fflush(stdout) != 0)
		return error_from_errno(error, "keep the answer");
	if (result == 0 && !exchange.downloaded)
		return error_set(
			error,
			"the agent has no window for that time; check that its target is running, and its schedule is on");
	return result;
}
