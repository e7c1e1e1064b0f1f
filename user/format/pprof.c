/* SPDX-License-Identifier: MIT */
/*
 * pprof: sample types calls/count and wall/nanoseconds. Protobuf messages that follow each other
 * merge, so the profile is written as many small ones and is never whole in memory.
 */
#include "base/array.h"
#include "base/text.h"
#include "format/caption.h"
#include "format/format.h"
#include "format/gzip.h"
#include "format/names.h"
#include "pprof.pb-c.h"
#include "profile/weight.h"

#include <math.h>
#include <stdlib.h>

enum {
	EMPTY,
	CALLS,
	COUNT,
	WALL,
	NANOSECONDS,
	COMMAND,
	FIXED_STRINGS
};
#define MAPPING_ID 1

struct writer {
	ProtobufCBuffer buffer;
	struct gzip gzip;
	int64_t strings; /* written so far */
};

static void append(ProtobufCBuffer *buffer, size_t length, const uint8_t *bytes)
{
	gzip_write(&((struct writer *)buffer)->gzip, bytes, length);
}

/* pprof prints names on terminals as they are, so it is given their visible form. */
static int write_string(struct writer *writer, const char *text, struct error *error)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	char *visible = NULL;
	size_t size;
	FILE *stream = open_memstream(&visible, &size);

	if (stream)
		text_write_visible(stream, text, "");
	if (!stream || fclose(stream) != 0) {
		free(visible);
		return error_no_memory(error);
	}
	part.n_strings = 1;
	part.strings = &visible;
	pprof__profile__pack_to_buffer(&part, &writer->buffer);
	writer->strings++;
	free(visible);
	return 0;
}

static int write_head(struct writer *writer, const struct profile *profile, const struct view *view,
		      struct error *error)
{
	const char *strings[FIXED_STRINGS] = {
		"",	"calls",       "count",
		"wall", "nanoseconds", profile->command ? profile->command : "spans"
	};
	Pprof__Unit calls = PPROF__UNIT__INIT, wall = PPROF__UNIT__INIT;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	int64_t comments[PROFILE_LOSS_CAUSES_MAX];

	for (size_t index = 0; index < FIXED_STRINGS; index++)
		if (write_string(writer, strings[index], error))
			return -1;
	for (size_t index = 0; index < profile->loss_count; index++) {
		comments[index] = writer->strings;
		if (write_string(writer, caption_of_loss(&profile->losses[index]).text, error))
			return -1;
	}
	calls.type = CALLS;
	calls.unit = COUNT;
	wall.type = WALL;
	wall.unit = NANOSECONDS;
	/* A mapping that has its functions keeps pprof from looking for symbols. */
	mapping.id = MAPPING_ID;
	mapping.file = COMMAND;
	mapping.has_functions = true;
	part.n_mappings = 1;
	part.mappings = (Pprof__Mapping *[]){ &mapping };
	/* The last type is the default, which some readers cannot be told in any other way. */
	part.n_sample_types = 2;
	part.sample_types = (Pprof__Unit *[]){ &calls, &wall };
	part.default_sample_type = view->metric == METRIC_COUNT ? CALLS : EMPTY;
	part.period_type = &wall;
	part.period = 1;
	part.start_unix_nanos = profile->window.start_unix_nanos;
	part.duration_nanos = profile->window.duration_nanos;
	part.n_comments = profile->loss_count;
	part.comments = comments;
	pprof__profile__pack_to_buffer(&part, &writer->buffer);
	return 0;
}

/* With no system name, pprof leaves C++-looking names as they are. */
static int write_function(struct writer *writer, uint64_t id, const char *name, struct error *error)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	function.id = location.id = line.function = id;
	function.name = writer->strings;
	location.mapping = MAPPING_ID;
	location.n_lines = part.n_functions = part.n_locations = 1;
	location.lines = (Pprof__Line *[]){ &line };
	part.functions = (Pprof__Function *[]){ &function };
	part.locations = (Pprof__Location *[]){ &location };
	pprof__profile__pack_to_buffer(&part, &writer->buffer);
	return write_string(writer, name[0] ? name : FORMAT_EMPTY_NAME, error);
}

static void write_sample(struct writer *writer, const struct profile *profile,
			 const struct name_table *names, uint32_t index, quantity nanos)
{
	uint64_t locations[PROFILE_DEPTH_MAX];
	int64_t values[] = { llrintl(fminl(profile->paths[index].values[METRIC_COUNT], INT64_MAX)),
			     llrintl(fminl(nanos, INT64_MAX)) };
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	for (; index; index = profile->paths[index].parent)
		locations[sample.n_locations++] = names->numbers[index];
	sample.locations = locations;
	sample.n_values = ARRAY_LENGTH(values);
	sample.values = values;
	part.n_samples = 1;
	part.samples = (Pprof__Sample *[]){ &sample };
	pprof__profile__pack_to_buffer(&part, &writer->buffer);
}

int pprof_write(FILE *out, const struct profile *profile, const struct view *view,
		struct error *error)
{
	struct writer writer = { .buffer.append = append };
	struct name_table names = { 0 };
	struct weights weights;
	int result;

	if (weights_build(&weights, profile,
			  metrics[view->metric].is_time ? view->metric : METRIC_NET, WEIGHT_BY_NAME,
			  true, error))
		return -1;
	result = name_table_build(&names, profile, error) || gzip_start(&writer.gzip, out, error)
			 ? -1
			 : 0;
	if (result == 0) {
		result = write_head(&writer, profile, view, error);
		for (size_t number = 1; result == 0 && number <= names.count; number++)
			result = write_function(&writer, number, names.names[number], error);
		for (size_t step = 0; step < weights.walk.count; step++)
			write_sample(&writer, profile, &names, weights.walk.order[step],
				     weights.self[weights.walk.order[step]]);
		gzip_finish(&writer.gzip);
	}
	name_table_release(&names);
	weights_release(&weights);
	return result;
}
