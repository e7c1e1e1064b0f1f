/* SPDX-License-Identifier: MIT */
#include "format/format.h"

#include "base/array.h"
#include "format/diff.h"

#include <string.h>
#include <strings.h>

const struct format formats[] = {
	{ "json",
	  { ".json", ".jsonl", ".ndjson" },
	  "one window a line, with everything",
	  json_write,
	  diff_json_write,
	  FORMAT_STREAMS | FORMAT_DATA },
	{ "tree",
	  { ".txt", ".tree" },
	  "the call tree, to read",
	  tree_write,
	  diff_table_write,
	  FORMAT_STREAMS | FORMAT_PROSE },
	{ "calls",
	  { ".calls" },
	  "slow and open calls, to read",
	  calls_write,
	  NULL,
	  FORMAT_STREAMS | FORMAT_PROSE },
	{ "tsv",
	  { ".tsv" },
	  "a row for each path, for spreadsheets",
	  tsv_write,
	  NULL,
	  FORMAT_STREAMS | FORMAT_DATA },
	{ "folded", { ".folded" }, "stacks for flamegraph.pl", folded_write, diff_folded_write, 0 },
	{ "svg", { ".svg" }, "a flame graph", svg_write, diff_svg_write, 0 },
	{ "html",
	  { ".html", ".htm" },
	  "flame graph, tables and timeline in one page",
	  html_write,
	  NULL,
	  FORMAT_TIMELINE },
	{ "pprof",
	  { ".pb.gz", ".pprof" },
	  "for go tool pprof and Pyroscope",
	  pprof_write,
	  NULL,
	  FORMAT_BINARY },
	{ "callgrind", { ".callgrind" }, "for KCachegrind", callgrind_write, NULL, 0 },
	{ "speedscope",
	  { ".speedscope.json", ".speedscope" },
	  "for speedscope",
	  speedscope_write,
	  NULL,
	  0 },
	{ "grafana",
	  { ".grafana.json", ".grafana" },
	  "a data frame for Grafana's flame graph panel",
	  grafana_write,
	  NULL,
	  0 },
	{ "trace",
	  { ".trace.json", ".trace" },
	  "slow and open calls, for Perfetto",
	  trace_write,
	  NULL,
	  0 },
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
	const char *slash = strrchr(path, '/');

	/* KCachegrind's own way to name its files. */
	if (strncmp(slash ? slash + 1 : path, "callgrind.out", 13) == 0)
		return format_named("callgrind");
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
