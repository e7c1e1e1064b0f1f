/* SPDX-License-Identifier: MIT */
/* speedscope: a "sampled" profile with one weighted stack for each path. */
#include "explain/caption.h"
#include "format/format.h"
#include "format/json_text.h"
#include "format/names.h"
#include "profile/weight.h"

static void write_stacks(FILE *out, const struct profile *profile, const struct weights *weights,
			 const struct name_table *names)
{
	uint32_t line[PROFILE_DEPTH_MAX];

	fputs("\"samples\":[", out);
	for (size_t step = 0; step < weights->walk.count; step++) {
		size_t depth = walk_ancestry(profile, weights->walk.order[step], line);

		fputs(step ? ",[" : "[", out);
		for (size_t level = 0; level < depth; level++)
			fprintf(out, level ? ",%u" : "%u", names->numbers[line[level]] - 1);
		putc(']', out);
	}
	fputs("],\"weights\":[", out);
	for (size_t step = 0; step < weights->walk.count; step++)
		fprintf(out, step ? ",%s" : "%s",
			quantity_exact(weights->self[weights->walk.order[step]]).text);
	putc(']', out);
}

int speedscope_write(FILE *out, const struct profile *profile, const struct view *view,
		     struct error *error)
{
	struct caption caption = caption_of(profile, false);
	struct name_table names;
	struct weights weights;

	if (weights_build(&weights, profile, view->metric, WEIGHT_BY_SIZE, false, error))
		return -1;
	if (name_table_build(&names, profile, true, error)) {
		weights_release(&weights);
		return -1;
	}
	fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\"exporter\":\"spanbpf\",\"shared\":{\"frames\":[",
	      out);
	for (size_t number = 1; number <= names.count; number++) {
		fputs(number > 1 ? ",{\"name\":" : "{\"name\":", out);
		json_text_write(out, names.names[number]);
		putc('}', out);
	}
	fputs("]},\"profiles\":[{\"type\":\"sampled\",\"name\":", out);
	json_text_write(out, caption.text[0] ? caption.text : "spans");
	fprintf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%s,",
		metrics[view->metric].unit == UNIT_COUNT ? "none"
							 : unit_names[metrics[view->metric].unit],
		quantity_exact(weights.inclusive[0]).text);
	write_stacks(out, profile, &weights, &names);
	fputs("}]}\n", out);
	name_table_release(&names);
	weights_release(&weights);
	return 0;
}
