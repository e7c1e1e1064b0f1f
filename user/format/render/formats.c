/* SPDX-License-Identifier: MIT */
#include "format/render/formats.h"

#include "base/array.h"
#include "format/export/callgrind.h"
#include "format/export/folded.h"
#include "format/export/grafana.h"
#include "format/export/pprof.h"
#include "format/export/speedscope.h"
#include "format/export/trace.h"
#include "format/pages/diff_svg.h"
#include "format/pages/html.h"
#include "format/pages/svg.h"
#include "format/saved/diff_json.h"
#include "format/saved/json_write.h"
#include "format/text/calls.h"
#include "format/text/diff_table.h"
#include "format/text/tree.h"
#include "format/text/tsv.h"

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
	  html_write_comparison,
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

/* The search starts at the first dot, so ".trace.json" is found before ".json". */
const struct format *format_for_file(const char *path)
{
	const char *slash = strrchr(path, '/');

	/* Valgrind names its files callgrind.out.PID, and KCachegrind looks for such names. */
	if (strncmp(slash ? slash + 1 : path, "callgrind.out", 13) == 0)
		return format_named("callgrind");
	for (const char *ending = strchr(path, '.'); ending; ending = strchr(ending + 1, '.')) {
		for (size_t index = 0; index < format_count; index++) {
			const char *const *extensions = formats[index].extensions;

			for (size_t choice = 0;
			     choice < ARRAY_LENGTH(formats[0].extensions) && extensions[choice];
			     choice++)
				if (strcasecmp(ending, extensions[choice]) == 0)
					return &formats[index];
		}
	}
	return NULL;
}
