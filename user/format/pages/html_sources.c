/* SPDX-License-Identifier: MIT */
#include "format/pages/html_sources.h"

#include <spanbpf/key.h>

struct file_list {
	KEYED_ARRAY(const char *) names;
};

/* A line is its file's number, its own number, and its amounts. A span with no lines has its site.
 */
static int write_lines(struct json_writer *json, const struct path *path, struct file_list *files,
		       struct error *error)
{
	const struct line_list *list = lines_list(path->lines, LINES_OWN);

	for (size_t index = 0; index < (list->count ? list->count : 1); index++) {
		const struct line_cost *cost = list->count ? &list->items[index] : NULL;
		const char *file = cost ? cost->line.file->text : path->source->file;
		const char **kept =
			keyed_array_at(&files->names, name_hash(file, strlen(file)), error);

		if (!kept)
			return -1;
		*kept = file;
		json_open_array(json, NULL);
		json_put_number(json, NULL, kept - files->names.items);
		json_put_unsigned(json, NULL, cost ? cost->line.number : path->source->line);
		for (int amount = 0; cost && amount < AMOUNT_KINDS; amount++)
			json_put_real(json, NULL, cost->amounts.of[amount], 6);
		json_close_array(json);
	}
	return 0;
}

int html_sources_write(struct json_writer *json, const struct profile *profile, struct error *error)
{
	struct file_list files = { 0 };
	int result = 0;

	json_open_array(json, "sources");
	for (size_t index = 1; result == 0 && index < profile->path_count; index++) {
		const struct path *path = &profile->paths[index];
		bool has_lines = lines_list(path->lines, LINES_OWN)->count ||
				 (path->source && path->source->file);

		if (path->hidden || !(has_lines || source_mark(path->source)[0]))
			continue;
		json_open_array(json, NULL);
		json_put_unsigned(json, NULL, index);
		json_put_string(json, NULL,
				!source_mark(path->source)[0]	  ? ""
				: source_is_inlined(path->source) ? "inlined"
								  : "kernel");
		result = has_lines ? write_lines(json, path, &files, error) : 0;
		json_close_array(json);
	}
	json_close_array(json);
	json_open_array(json, "files");
	for (size_t index = 0; index < files.names.count; index++)
		json_put_string(json, NULL, files.names.items[index]);
	json_close_array(json);
	keyed_array_release(&files.names);
	json_open_object(json, "lineAmounts");
	for (int metric = 0; metric < METRIC_KINDS; metric++)
		if (metrics[metric].option_name)
			json_put_unsigned(json, metrics[metric].option_name,
					  amounts_of_metric(metric));
	json_close_object(json);
	return result;
}
