/* SPDX-License-Identifier: MIT */
#include "format/format.h"

#include "base/array.h"

#include <string.h>
#include <strings.h>

const struct format formats[] = {
	{ "json",
	  { ".json", ".jsonl", ".ndjson" },
	  "one window a line, with everything",
	  json_write,
	  true },
	{ "tree", { ".txt", ".tree" }, "the call tree, to read", tree_write, true },
	{ "tsv", { ".tsv" }, "a row for each path, for spreadsheets", tsv_write, true },
	{ "folded", { ".folded" }, "stacks for flamegraph.pl", folded_write, false },
	{ "svg", { ".svg" }, "a flame graph", svg_write, false },
};

const size_t format_count = ARRAY_LENGTH(formats);

const struct format *format_named(const char *name)
{
	for (size_t index = 0; index < format_count; index++)
		if (strcmp(formats[index].name, name) == 0)
			return &formats[index];
	return NULL;
}

/* The longest extension wins. */
const struct format *format_for_file(const char *path)
{
	for (const char *ending = strchr(path, '.'); ending; ending = strchr(ending + 1, '.')) {
		for (size_t index = 0; index < format_count; index++) {
			const char *const *extensions = formats[index].extensions;

			for (size_t place = 0;
			     place < ARRAY_LENGTH(formats[0].extensions) && extensions[place];
			     place++)
				if (strcasecmp(ending, extensions[place]) == 0)
					return &formats[index];
		}
	}
	return NULL;
}
