/* SPDX-License-Identifier: MIT */
#include "format/export/callgrind.h"

#include "base/array.h"
#include "base/text.h"
#include "explain/caption.h"
#include "format/export/line_stacks.h"
#include "format/names.h"
#include "profile/weight.h"

#include <math.h>
#include <spanbpf/key.h>
#include <stdlib.h>

#define ROOT_FUNCTION 1
/* The file of every function that has none. */
#define NO_FILE 1

struct function {
	uint32_t id, level;
	uint32_t outer; /* the nearest enclosing path of the same name, or 0 */
};

struct writer {
	FILE *out;
	const struct profile *profile;
	struct weight_set set; /* one for each event */
	struct name_table names;
	struct function *functions; /* by path */
	uint32_t *innermost;	    /* by name: the open path that has it, or 0 */
	struct key_table ids;	    /* by name and level */
	const char **files;	    /* by name: the file that the function is in, or NULL */
	struct key_table file_ids;  /* by hash */
	struct error *error;
};

/* Readers take a function in two files for two functions, so each name keeps its first file. */
static void find_files(struct writer *writer)
{
	for (uint32_t index = 1; index < writer->profile->path_count; index++) {
		const struct path *path = &writer->profile->paths[index];
		struct line_cursor own =
			line_cursor_start(lines_list(path->lines, LINES_OWN), METRIC_COUNT);
		const struct line_list *calls = lines_list(path->lines, LINES_CALLS);
		const char **file = &writer->files[writer->names.numbers[index]];
		const char **above = &writer->files[writer->names.numbers[path->parent]];

		if (!*file)
			*file = line_or_site(&own, path).file;
		if (!*above && calls->count)
			*above = calls->items[0].line.file->text;
	}
	writer->files[0] = NULL;
}

static const char *file_of(const struct writer *writer, uint32_t index)
{
	return writer->files[writer->names.numbers[index]];
}

static int write_file(struct writer *writer, const char *key, const char *file)
{
	uint64_t hash = file && file[0] ? name_hash(file, strlen(file)) : 0;
	uint32_t id = hash ? key_table_find(&writer->file_ids, hash) : NO_FILE;

	if (id) {
		fprintf(writer->out, "%s=(%u)\n", key, id);
		return 0;
	}
	id = (uint32_t)writer->file_ids.count + NO_FILE + 1;
	fprintf(writer->out, "%s=(%u) ", key, id);
	text_write_visible(writer->out, file, "");
	putc('\n', writer->out);
	return key_table_add(&writer->file_ids, hash, id, writer->error);
}

/* The first mention gives the name. The id also protects a name that starts like one. */
static int write_callee(struct writer *writer, uint32_t index, struct error *error)
{
	struct function *function = &writer->functions[index];
	const char *name = writer->profile->paths[index].title;
	uint64_t key = (uint64_t)function->level << 32 | writer->names.numbers[index];

	function->id = key_table_find(&writer->ids, key);
	if (function->id) {
		fprintf(writer->out, "cfn=(%u)\n", function->id);
		return 0;
	}
	function->id = (uint32_t)writer->ids.count + ROOT_FUNCTION + 1;
	fprintf(writer->out, "cfn=(%u) ", function->id);
	/* Readers trim blanks. */
	for (; *name == ' '; name++)
		fputs("\\x20", writer->out);
	text_write_visible(writer->out,
			   writer->profile->paths[index].title[0] ? name : FORMAT_EMPTY_NAME, "");
	if (function->level > 1)
		fprintf(writer->out, "'%u", function->level);
	putc('\n', writer->out);
	return key_table_add(&writer->ids, key, function->id, error);
}

/* Without `shares`, the costs are whole. */
static void write_costs(const struct writer *writer, uint32_t index, bool inclusive,
			double (*shares)[2])
{
	for (size_t event = 0; event < writer->set.count; event++) {
		const struct weights *weights = &writer->set.weights[event];
		quantity cost = (inclusive ? weights->inclusive : weights->self)[index];

		fprintf(writer->out, " %.0Lf",
			shares ? part_between(cost, shares[event][0], shares[event][1]) : cost);
	}
	putc('\n', writer->out);
}

/* Writes one line's part of a path's own cost, or of its parent's call to it. */
static int write_line(struct writer *writer, uint32_t index, enum line_role role,
		      struct file_line line, double (*shares)[2])
{
	const struct path *path = &writer->profile->paths[index];
	uint32_t function = role == LINES_CALLS ? path->parent : index;
	const char *file = file_of(writer, function);

	if (write_file(writer, "fl", file))
		return -1;
	fprintf(writer->out, "fn=(%u)\n", writer->functions[function].id);
	if (line.file && file && strcmp(line.file, file) != 0 &&
	    write_file(writer, "fi", line.file))
		return -1;
	if (role == LINES_CALLS) {
		if (write_file(writer, "cfi", file_of(writer, index)) ||
		    write_callee(writer, index, writer->error))
			return -1;
		/* With no calls, readers would give the time to the caller. */
		fprintf(writer->out, "calls=%.0Lf 0\n", fmaxl(1, path->values[METRIC_COUNT]));
	}
	fprintf(writer->out, "%u", line.number);
	write_costs(writer, index, role == LINES_CALLS, shares);
	return 0;
}

static int write_lines(struct writer *writer, uint32_t index, enum line_role role)
{
	const struct path *paths = writer->profile->paths;
	const struct line_list *list = lines_list(paths[index].lines, role);
	struct line_cursor cursors[ARRAY_LENGTH(writer->set.weights)] = { 0 };
	double shares[ARRAY_LENGTH(cursors)][2] = { 0 };

	for (size_t event = 0; event < writer->set.count; event++)
		cursors[event] = line_cursor_start(list, writer->set.metrics[event]);
	if (!list->count)
		return write_line(
			writer, index, role,
			line_or_site(cursors,
				     &paths[role == LINES_CALLS ? paths[index].parent : index]),
			NULL);
	for (const struct line_cost *cost = list->items; cost < list->items + list->count; cost++) {
		for (size_t event = 0; event < writer->set.count; event++) {
			struct line_cursor *cursor = &cursors[event];

			shares[event][0] = shares[event][1];
			if (cursor->line.file != cost->line.file ||
			    cursor->line.number != cost->line.number)
				continue;
			shares[event][1] = cursor->end;
			line_cursor_advance(cursor);
		}
		if (write_line(writer, index, role,
			       (struct file_line){ cost->line.file->text, cost->line.number },
			       shares))
			return -1;
	}
	return 0;
}

static int write_paths(struct writer *writer)
{
	const struct path *paths = writer->profile->paths;
	uint32_t open = 0;

	writer->functions[0].id = ROOT_FUNCTION;
	for (size_t step = 0; step < writer->set.weights[0].walk.count; step++) {
		uint32_t index = writer->set.weights[0].walk.order[step];
		struct function *function = &writer->functions[index];
		uint32_t *innermost = &writer->innermost[writer->names.numbers[index]];

		for (; open != paths[index].parent; open = paths[open].parent)
			writer->innermost[writer->names.numbers[open]] =
				writer->functions[open].outer;
		function->outer = *innermost;
		function->level = writer->functions[*innermost].level + 1;
		*innermost = open = index;
		putc('\n', writer->out);
		if (write_lines(writer, index, LINES_CALLS) ||
		    write_lines(writer, index, LINES_OWN))
			return -1;
	}
	return 0;
}

static void write_head(const struct writer *writer)
{
	const struct profile *profile = writer->profile;

	fputs("# callgrind format\nversion: 1\ncreator: spanbpf\ncmd: ", writer->out);
	text_write_visible(writer->out, profile->command ? profile->command : "spans", "");
	for (size_t index = 0; index < profile->loss_count; index++) {
		fputs("\ndesc: Lost: ", writer->out);
		text_write_visible(writer->out, caption_of_loss(&profile->losses[index]).text, "");
	}
	putc('\n', writer->out);
	caption_write(writer->out, "desc: Sampled: ", caption_of_estimates(profile));
	fputs("events: ns", writer->out);
	for (size_t event = 1; event < writer->set.count; event++)
		fprintf(writer->out, " %s", metrics[writer->set.metrics[event]].json_name);
	fputs("\nsummary:", writer->out);
	write_costs(writer, 0, true, NULL);
	fprintf(writer->out, "\nfl=(%d) spans\nfn=(%d) (all)\n0 0\n", NO_FILE, ROOT_FUNCTION);
}

int callgrind_write(FILE *out, const struct profile *profile, const struct view *view,
		    struct error *error)
{
	struct writer writer = {
		.out = out,
		.profile = profile,
		.functions = calloc(profile->path_count, sizeof(struct function)),
		.innermost = calloc(profile->path_count, sizeof(uint32_t)),
		.files = calloc(profile->path_count, sizeof(char *)),
		.error = error,
	};
	int result =
		writer.functions && writer.innermost && writer.files ? 0 : error_no_memory(error);

	if (result == 0)
		result = weight_set_build(&writer.set, profile, view->metric, error);
	if (result == 0)
		result = name_table_build(&writer.names, profile, true, error);
	if (result == 0) {
		write_head(&writer);
		find_files(&writer);
		result = write_paths(&writer);
	}
	key_table_release(&writer.ids);
	name_table_release(&writer.names);
	weight_set_release(&writer.set);
	key_table_release(&writer.file_ids);
	free(writer.files);
	free(writer.functions);
	free(writer.innermost);
	return result;
}
