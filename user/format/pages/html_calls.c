/* SPDX-License-Identifier: MIT */
#include "format/pages/html_calls.h"

#include "explain/explain.h"
#include "format/json_text.h"
#include "format/text/calls.h"

#include <inttypes.h>

#define CALLS_MAX 2000 /* the longest; the page says how many there were */
#define BLAMES_MAX 3

static void write_blames(FILE *out, const struct blame_list *list)
{
	putc('[', out);
	for (size_t index = 0; index < list->count && index < BLAMES_MAX; index++) {
		fputs(index ? ",[" : "[", out);
		json_text_write(out, blame_spell(&list->items[index]).text);
		fprintf(out, ",%s]", quantity_exact(list->items[index].nanos).text);
	}
	putc(']', out);
}

static void write_steps(FILE *out, const struct slow_call *slow)
{
	for (size_t index = 0; index < slow->step_count; index++) {
		const struct step *step = &slow->steps[index];

		fputs(index ? ",[" : "[", out);
		json_text_write(out, calls_step_title(step).text);
		fprintf(out, ",\"%s\",%zu,%" PRId64 ",%" PRId64 "]", step_kind_names[step->kind],
			calls_step_depth(slow, step), step->offset_nanos, step->duration_nanos);
	}
}

static int write_call(FILE *out, const struct profile *profile, const struct listed_call *item,
		      struct error *error)
{
	struct caption why = { "" };

	if (item->slow && explain_call(item->slow, &why, error))
		return -1;
	fprintf(out, "{\"nanos\":%" PRId64 ",\"startMillis\":%.3Lf,\"open\":%s,\"text\":",
		item->call->duration_nanos,
		(quantity)item->call->start_unix_nanos / NANOS_PER_MILLI,
		item->open ? "true" : "false");
	json_text_write(out, calls_describe(profile, item).text);
	fputs(",\"why\":", out);
	json_text_write(out, why.text);
	fputs(",\"behind\":", out);
	write_blames(out, item->slow ? &item->slow->blocked_by : &(struct blame_list){ 0 });
	fputs(",\"steps\":[", out);
	if (item->slow)
		write_steps(out, item->slow);
	fputs("]}", out);
	return 0;
}

static void write_paths_blames(FILE *out, const struct profile *profile)
{
	const char *separator = "";

	fputs(",\"blockedBy\":{", out);
	for (size_t index = 1; index < profile->path_count; index++) {
		const struct notes *notes = profile->paths[index].notes;

		if (!notes || !notes->blocked_by.count)
			continue;
		fprintf(out, "%s\"%zu\":", separator, index);
		write_blames(out, &notes->blocked_by);
		separator = ",";
	}
	putc('}', out);
}

int html_calls_write(FILE *out, const struct profile *profile, const struct findings *findings,
		     struct error *error)
{
	struct call_list list;
	int result = call_list_build(&list, profile, CALLS_ALL, error);

	if (result == 0)
		call_list_keep_outermost(&list, profile);
	write_paths_blames(out, profile);
	fputs(",\"findings\":[", out);
	for (size_t index = 0; findings && index < findings->count; index++) {
		fputs(index ? "," : "", out);
		json_text_write(out, findings->items[index].text.text);
	}
	fprintf(out, "],\"callCount\":%zu,\"calls\":[", list.count);
	for (size_t index = 0; result == 0 && index < list.count && index < CALLS_MAX; index++) {
		fputs(index ? ",\n" : "", out);
		result = write_call(out, profile, &list.items[index], error);
	}
	putc(']', out);
	free(list.items);
	return result;
}
