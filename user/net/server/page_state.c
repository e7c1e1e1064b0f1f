/* SPDX-License-Identifier: MIT */
#include "net/server/page_state.h"

#include "base/now.h"
#include "json/writer.h"

static int add_once(struct words **names, const char *name, struct error *error)
{
	words_for_each(known, *names)
		if (strcmp(known, name) == 0)
			return 0;
	return words_append(names, name, strlen(name), error);
}

int page_list_targets(struct store *store, const struct settings *settings, struct words **names,
		      struct error *error)
{
	struct words *past = NULL;
	int result = history_list_targets(&store->history, &past, error);

	for (size_t index = 0; result == 0 && index < settings->targets.count; index++)
		result = add_once(names, settings->targets.items[index].name, error);
	words_for_each(name, past)
		result = result ? result : add_once(names, name, error);
	words_drop(past);
	return result;
}

/* Gives all zeros for a target that the agent does not have. */
static struct target_status status_of(struct store *store, const char *name)
{
	struct target_status found = { 0 };
	const struct agent_status *status;

	pthread_mutex_lock(&store->lock);
	status = store_status(store);
	for (size_t index = 0; index < status->target_count; index++)
		if (strcmp(status->targets[index].name, name) == 0)
			found = status->targets[index];
	pthread_mutex_unlock(&store->lock);
	return found;
}

const char *page_usual_target(struct store *store, const struct settings *settings)
{
	for (size_t index = 0; index < settings->targets.count; index++)
		if (status_of(store, settings->targets.items[index].name).processes)
			return settings->targets.items[index].name;
	return settings->targets.items->name;
}

static void write_request(struct json_writer *json, const struct page_request *request)
{
	const struct query *query = request->query;

	json_put_string(json, "problem", request->problem ? request->problem : "");
	json_put_string(json, "target", query->target);
	json_put_millis(json, "fromMillis", query->from_unix_nanos);
	if (query->to_unix_nanos != INT64_MAX)
		json_put_millis(json, "toMillis", query->to_unix_nanos);
	json_put_unsigned(json, "rows", request->rows);
}

int page_write_state(FILE *out, struct store *store, const struct settings *settings,
		     const struct page_request *request, struct error *error)
{
	struct history_state history = history_state(&store->history);
	struct json_writer json = { .out = out };
	struct words *names = NULL;
	int result = page_list_targets(store, settings, &names, error);

	json_open_object(&json, NULL);
	json_put_millis(&json, "nowMillis", clock_nanos(CLOCK_REALTIME));
	json_put_millis(&json, "windowMillis", settings->window_nanos);
	json_put_number(&json, "changes", request->query ? request->changes : history.changes);
	json_put_string(&json, "trouble", history.trouble.message);
	json_open_array(&json, "targets");
	words_for_each(name, names) {
		struct target_status status = status_of(store, name);

		json_open_object(&json, NULL);
		json_put_string(&json, "name", name);
		json_put_bool(&json, "isWatched", settings_find_target(settings, name));
		json_put_bool(&json, "isOn", status.is_on);
		json_put_number(&json, "processes", status.processes);
		json_put_number(&json, "attached", status.attached_processes);
		json_close_object(&json);
	}
	json_close_array(&json);
	if (request->query)
		write_request(&json, request);
	json_close_object(&json);
	words_drop(names);
	return result;
}
