/* SPDX-License-Identifier: MIT */
#include "format/export/callgrind.h"

#include "base/text.h"
#include "explain/caption.h"
#include "format/names.h"
#include "profile/weight.h"

#include <math.h>
#include <stdlib.h>

#define ROOT_FUNCTION 1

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
};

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

static void write_costs(const struct writer *writer, const char *start, uint32_t index,
			bool inclusive)
{
	fputs(start, writer->out);
	for (const struct weights *event = writer->set.weights;
	     event < writer->set.weights + writer->set.count; event++)
		fprintf(writer->out, " %.0Lf", (inclusive ? event->inclusive : event->self)[index]);
	putc('\n', writer->out);
}

static int write_paths(struct writer *writer, struct error *error)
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
		fprintf(writer->out, "\nfn=(%u)\n", writer->functions[paths[index].parent].id);
		if (write_callee(writer, index, error))
			return -1;
		/* With no calls, readers would give the time to the caller. */
		fprintf(writer->out, "calls=%.0Lf 0\n",
			fmaxl(1, paths[index].values[METRIC_COUNT]));
		write_costs(writer, "0", index, true);
		fprintf(writer->out, "fn=(%u)\n", function->id);
		write_costs(writer, "0", index, false);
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
	write_costs(writer, "\nsummary:", 0, true);
	fprintf(writer->out, "\nfl=(1) spans\nfn=(%d) (all)\n0 0\n", ROOT_FUNCTION);
}

int callgrind_write(FILE *out, const struct profile *profile, const struct view *view,
		    struct error *error)
{
	struct writer writer = {
		.out = out,
		.profile = profile,
		.functions = calloc(profile->path_count, sizeof(struct function)),
		.innermost = calloc(profile->path_count, sizeof(uint32_t)),
	};
	int result = writer.functions && writer.innermost ? 0 : error_no_memory(error);

	if (result == 0)
		result = weight_set_build(&writer.set, profile, view->metric, error);
	if (result == 0)
		result = name_table_build(&writer.names, profile, true, error);
	if (result == 0) {
		write_head(&writer);
		result = write_paths(&writer, error);
	}
	key_table_release(&writer.ids);
	name_table_release(&writer.names);
	weight_set_release(&writer.set);
	free(writer.functions);
	free(writer.innermost);
	return result;
}
