/* SPDX-License-Identifier: MIT */
#include "format/pages/html_calls.h"

#include "explain/tail/explain.h"
#include "format/text/calls.h"

/* The page lists only the longest calls, and says how many there were in all. */
#define CALLS_MAX 2000
#define BLAMES_MAX 3

/* Each item is [description, nanoseconds]. */
static void write_blames(struct json_writer *json, const char *key, const struct blame_list *list)
{
	json_open_array(json, key);
	for (size_t index = 0; index < list->count && index < BLAMES_MAX; index++) {
		json_open_array(json, NULL);
		json_put_string(json, NULL, blame_spell(&list->items[index]).text);
		json_put_number(json, NULL, list->items[index].nanos);
		json_close_array(json);
	}
	json_close_array(json);
}

static void write_step(struct json_writer *json, const struct slow_call *slow,
		       const struct step *step)
{
	json_open_array(json, NULL);
	json_put_string(json, NULL, calls_step_title(step).text);
	json_put_string(json, NULL, step_kind_names[step->kind]);
	json_put_unsigned(json, NULL, calls_step_depth(slow, step));
	json_put_number(json, NULL, step->offset_nanos);
	json_put_number(json, NULL, step->duration_nanos);
	json_close_array(json);
}

static int write_call(struct json_writer *json, const struct profile *profile,
		      const struct listed_call *item, struct error *error)
{
	struct caption why = { "" };

	if (item->slow && explain_call(profile, item->slow, &why, error))
		return -1;
	json_open_object(json, NULL);
	json_put_unsigned(json, "path", item->path);
	json_put_unsigned(json, "tid", item->call->tid);
	json_put_number(json, "nanos", item->call->duration_nanos);
	json_put_millis(json, "startMillis", item->call->start_unix_nanos);
	json_put_bool(json, "open", item->open);
	json_put_string(json, "text", calls_describe(profile, item).text);
	json_put_string(json, "why", why.text);
	write_blames(json, "behind",
		     item->slow ? &item->slow->blocked_by : &(struct blame_list){ 0 });
	json_open_array(json, "steps");
	for (size_t index = 0; item->slow && index < item->slow->step_count; index++)
		write_step(json, item->slow, &item->slow->steps[index]);
	json_close_array(json);
	json_close_object(json);
	return 0;
}

/* The keys are the indexes of paths. */
static void write_blames_by_path(struct json_writer *json, const struct profile *profile)
{
	json_open_object(json, "blockedBy");
	for (size_t index = 1; index < profile->path_count; index++) {
		const struct notes *notes = profile->paths[index].notes;

		if (notes && notes->blocked_by.count)
			write_blames(json, quantity_exact(index).text, &notes->blocked_by);
	}
	json_close_object(json);
}

int html_calls_write(struct json_writer *json, const struct profile *profile,
		     const struct findings *findings, struct error *error)
{
	struct call_list list;
	int result = call_list_build(&list, profile, CALLS_ALL, error);

	if (result == 0)
		call_list_keep_outermost(&list, profile);
	write_blames_by_path(json, profile);
	json_open_array(json, "findings");
	for (size_t index = 0; findings && index < findings->count; index++) {
		json_open_object(json, NULL);
		json_put_string(json, "subject", findings_subject(&findings->items[index]).text);
		json_put_string(json, "text", findings->items[index].text.text);
		json_close_object(json);
	}
	json_close_array(json);
	json_put_string(json, "verdict", findings ? findings_verdict(findings) : "");
	json_put_unsigned(json, "callCount", list.count);
	result = result ? result : call_list_limit(&list, profile, CALLS_MAX, error);
	json_open_array(json, "calls");
	for (size_t index = 0; result == 0 && index < list.count; index++) {
		if (index)
			json_break_line(json);
		result = write_call(json, profile, &list.items[index], error);
	}
	json_close_array(json);
	free(list.items);
	return result;
}
