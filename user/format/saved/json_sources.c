/* SPDX-License-Identifier: MIT */
#include "format/saved/json_sources.h"

#include <inttypes.h>

static void write_lines(struct json_writer *json, const char *key, const struct line_list *list)
{
	if (!list->count)
		return;
	json_open_array(json, key);
	for (const struct line_cost *cost = list->items; cost < list->items + list->count; cost++) {
		json_open_object(json, NULL);
		json_put_string(json, "file", cost->line.file->text);
		json_put_unsigned(json, "line", cost->line.number);
		for (int amount = 0; amount < AMOUNT_KINDS; amount++)
			if (cost->amounts.of[amount] > 0)
				json_put_number(json, amount_names[amount],
						cost->amounts.of[amount]);
		json_close_object(json);
	}
	json_close_array(json);
}

void json_write_source(struct json_writer *json, const struct path *path)
{
	const struct source *source = path->source;
	char address[24];

	if (source_is_inlined(source))
		json_put_bool(json, "inlined", true);
	if (source && source->is_kernel)
		json_put_bool(json, "kernel", true);
	if (source && source->build_id) {
		snprintf(address, sizeof(address), "0x%" PRIx64, source->address);
		json_put_string(json, "buildId", source->build_id);
		json_put_string(json, "address", address);
	}
	if (source && source->file) {
		json_put_string(json, "file", source->file);
		json_put_unsigned(json, "line", source->line);
	}
	for (int role = 0; role < LINE_ROLES; role++)
		write_lines(json, line_role_names[role], lines_list(path->lines, role));
}

void json_write_modules(struct json_writer *json, const struct profile *profile)
{
	if (!profile->modules.count)
		return;
	json_open_array(json, "modules");
	for (size_t index = 0; index < profile->modules.count; index++) {
		json_open_object(json, NULL);
		json_put_string(json, "path", words_last(profile->modules.items[index]));
		json_put_string(json, "buildId", words_first(profile->modules.items[index]));
		json_close_object(json);
	}
	json_close_array(json);
}
