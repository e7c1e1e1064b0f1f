/* SPDX-License-Identifier: MIT */
/*
 * Protobuf messages that follow each other merge, so the profile is written as many small ones and
 * is never whole in memory.
 */
#include "format/export/pprof.h"

#include "base/blob.h"
#include "base/text.h"
#include "explain/caption.h"
#include "format/export/gzip.h"
#include "format/export/line_stacks.h"
#include "format/export/pprof_types.h"
#include "format/names.h"
#include "pprof.pb-c.h"
#include "profile/labels.h"

#include <ctype.h>
#include <math.h>
#include <spanbpf/key.h>
#include <stdlib.h>

enum {
	EMPTY,
	PERIOD,
	COMMAND,
	UNITS,
	FIXED_STRINGS = UNITS + UNIT_KINDS
};
#define MAPPING_ID 1
#define LOCATION_LINES_MAX 128

struct writer {
	ProtobufCBuffer buffer;
	struct gzip gzip;
	struct sample_types all;
	const struct sample_type *types[SAMPLE_TYPES_MAX]; /* those that are being written */
	size_t type_count;
	enum pprof_family family;
	struct name_table names;
	struct pprof_parts *parts;   /* NULL if there are no limits */
	struct pprof_labels *labels; /* NULL if any label will do */
	size_t step;		     /* of the walk, which is next */
	struct line_stack stack;
	/* Of the part that is being written: */
	int64_t strings;			      /* written so far */
	struct key_table texts, functions, locations; /* from a hash to a number or an id */
};

static void append(ProtobufCBuffer *buffer, size_t length, const uint8_t *bytes)
{
	gzip_write(&((struct writer *)buffer)->gzip, bytes, length);
}

static bool is_plain(const char *text)
{
	while (*text >= ' ' && *text <= '~')
		text++;
	return !*text;
}

/* pprof prints names on terminals as they are, so it is given their visible form. */
static int write_string(struct writer *writer, const char *text, struct error *error)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	struct blob *visible = NULL;

	if (!is_plain(text)) {
		struct blob_builder builder = { 0 };
		FILE *stream = blob_stream(&builder, error);

		if (!stream)
			return -1;
		text_write_visible(stream, text, "");
		putc('\0', stream);
		visible = blob_finish(&builder, 0, error);
		if (!visible)
			return -1;
	}
	part.n_strings = 1;
	part.strings = (char *[]){ visible ? visible->bytes : (char *)text };
	pprof__profile__pack_to_buffer(&part, &writer->buffer);
	writer->strings++;
	blob_drop(visible);
	return 0;
}

/* The last type is the default, which some readers cannot be told in any other way. */
static int write_types(struct writer *writer, enum metric wanted, struct error *error)
{
	bool needs_default = wanted != METRIC_NET && wanted != METRIC_TOTAL;

	for (size_t index = 0; index < writer->type_count; index++) {
		const struct sample_type *each = writer->types[index];
		Pprof__Profile part = PPROF__PROFILE__INIT;
		Pprof__Unit type = PPROF__UNIT__INIT;

		type.type = writer->strings;
		type.unit = UNITS + metrics[each->metric].unit;
		if (write_string(writer, each->name, error))
			return -1;
		part.n_sample_types = 1;
		part.sample_types = (Pprof__Unit *[]){ &type };
		if (needs_default && each->metric == wanted) {
			part.default_sample_type = type.type;
			needs_default = false;
		}
		pprof__profile__pack_to_buffer(&part, &writer->buffer);
	}
	return 0;
}

static int write_head(struct writer *writer, const struct profile *profile, enum metric wanted,
		      struct error *error)
{
	static const char *const periods[PPROF_FAMILIES] = { "wall", "cpu", "space" };
	const char *strings[UNITS] = { "", periods[writer->family],
				       profile->command ? profile->command : "spans" };
	Pprof__Unit period = PPROF__UNIT__INIT;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	int64_t comments[PROFILE_LOSS_CAUSES_MAX + 1];
	struct caption estimates = caption_of_estimates(profile);

	for (size_t index = 0; index < FIXED_STRINGS; index++)
		if (write_string(writer, index < UNITS ? strings[index] : unit_names[index - UNITS],
				 error))
			return -1;
	part.n_comments = profile->loss_count + (estimates.text[0] != '\0');
	for (size_t index = 0; index < part.n_comments; index++) {
		comments[index] = writer->strings;
		if (write_string(writer,
				 (index < profile->loss_count
					  ? caption_of_loss(&profile->losses[index])
					  : estimates)
					 .text,
				 error))
			return -1;
	}

	period.type = PERIOD;
	period.unit = UNITS + (writer->family == PPROF_MEMORY ? UNIT_BYTES : UNIT_NANOS);
	/* A mapping that has its functions keeps pprof from looking for symbols. */
	mapping.id = MAPPING_ID;
	mapping.file = COMMAND;
	mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlined_frames =
		true;
	part.n_mappings = 1;
	part.mappings = (Pprof__Mapping *[]){ &mapping };
	part.period_type = &period;
	part.period = 1;
	part.start_unix_nanos =
		profile->window.start_unix_nanos +
		(writer->parts ? (int64_t)writer->parts->count * NANOS_PER_MILLI : 0);
	part.duration_nanos = profile->window.duration_nanos;
	part.comments = comments;
	pprof__profile__pack_to_buffer(&part, &writer->buffer);
	return write_types(writer, wanted, error);
}

static int64_t whole(quantity value)
{
	return llrintl(fminl(value, INT64_MAX));
}

/* Readers drop a label whose text is empty. */
static int text_number(struct writer *writer, const char *text, int64_t *number,
		       struct error *error)
{
	uint64_t hash = name_hash(text, strlen(text));

	*number = key_table_find(&writer->texts, hash);
	if (*number)
		return 0;
	*number = writer->strings;
	if (key_table_add(&writer->texts, hash, (uint32_t)*number, error))
		return -1;
	return write_string(writer, text[0] ? text : FORMAT_EMPTY_NAME, error);
}

/* With no system name, pprof leaves C++-looking names as they are. */
static int find_function(struct writer *writer, uint32_t path, const char *file, uint64_t *id,
			 struct error *error)
{
	uint32_t name = writer->names.numbers[path];
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	uint64_t key;

	if (file && text_number(writer, file, &function.file, error))
		return -1;
	key = (uint64_t)function.file << 32 | name;
	*id = key_table_find(&writer->functions, key);
	if (*id)
		return 0;
	*id = function.id = writer->functions.count + 1;
	if (text_number(writer, writer->names.names[name], &function.name, error))
		return -1;
	part.n_functions = 1;
	part.functions = (Pprof__Function *[]){ &function };
	pprof__profile__pack_to_buffer(&part, &writer->buffer);
	return key_table_add(&writer->functions, key, (uint32_t)*id, error);
}

/* A location is a function and those inlined into it. This takes their frames, from `*level` on. */
static int find_location(struct writer *writer, const struct profile *profile, size_t *level,
			 uint64_t *id, struct error *error)
{
	Pprof__Line lines[LOCATION_LINES_MAX], *line_list[LOCATION_LINES_MAX];
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	const struct path *path;
	uint64_t key = 0;

	do {
		const struct stack_frame *frame = &writer->stack.frames[(*level)++];
		struct file_line where =
			line_or_site(&frame->cursor, path = &profile->paths[frame->path]);
		Pprof__Line *line = line_list[location.n_lines] = &lines[location.n_lines];

		pprof__line__init(line);
		line->line = where.number;
		if (find_function(writer, frame->path, where.file, &line->function, error))
			return -1;
		key = path_key(key, line->function << 32 | where.number);
	} while (++location.n_lines < LOCATION_LINES_MAX && source_is_inlined(path->source) &&
		 *level < writer->stack.depth);
	*id = key_table_find(&writer->locations, key);
	if (*id)
		return 0;
	*id = location.id = writer->locations.count + 1;
	location.mapping = MAPPING_ID;
	location.lines = line_list;
	part.n_locations = 1;
	part.locations = (Pprof__Location *[]){ &location };
	pprof__profile__pack_to_buffer(&part, &writer->buffer);
	return key_table_add(&writer->locations, key, (uint32_t)*id, error);
}

static const char *portable_key(const struct text_list *taken, const char *key, char *name,
				size_t size)
{
	bool is_free = isalpha((unsigned char)key[0]);

	label_portable_name(name, size, "", key);
	for (size_t index = 0; index < taken->count; index++)
		is_free &= strcmp(name, taken->items[index]) != 0;
	label_portable_name(name, size, is_free ? "" : "span_", key);
	return name;
}

/* `sample->labels` points to room for LABELS_MAX. */
static int add_label(struct writer *writer, Pprof__Sample *sample, Pprof__Label *label,
		     const char *key, struct error *error)
{
	struct pprof_labels *rules = writer->labels;
	bool fits = !rules || sample->n_labels < rules->most;
	char name[NAME_BYTES_MAX + 1];

	pprof__label__init(label);
	if (text_number(writer,
			rules ? portable_key(&rules->taken_names, key, name, sizeof(name)) : key,
			&label->key, error))
		return -1;
	for (size_t index = 0; rules && index < sample->n_labels; index++)
		fits &= sample->labels[index]->key != label->key;
	if (!fits) {
		rules->dropped++;
		return 0;
	}
	sample->labels[sample->n_labels++] = label;
	return text_number(writer, label_value(key), &label->text, error);
}

/* Writes the sample with the writer's stack. */
static int write_sample(struct writer *writer, const struct profile *profile, Pprof__Sample sample,
			struct error *error)
{
	uint64_t locations[PROFILE_DEPTH_MAX];
	Pprof__Profile part = PPROF__PROFILE__INIT;

	for (size_t level = 0; level < writer->stack.depth;)
		if (find_location(writer, profile, &level, &locations[sample.n_locations++], error))
			return -1;
	sample.locations = locations;
	part.n_samples = 1;
	part.samples = (Pprof__Sample *[]){ &sample };
	pprof__profile__pack_to_buffer(&part, &writer->buffer);
	return 0;
}

/* Each column falls on the lines in its own way, so each gets samples of its own. */
static int write_by_lines(struct writer *writer, const struct profile *profile, uint32_t index,
			  Pprof__Sample sample, struct error *error)
{
	int64_t parts[SAMPLE_TYPES_MAX] = { 0 };
	const int64_t *values = sample.values;
	struct line_stack *stack = &writer->stack;

	sample.values = parts;
	for (size_t column = 0; column < sample.n_values; parts[column++] = 0) {
		if (!values[column])
			continue;
		if (line_stack_start(stack, profile, index, writer->types[column]->metric, error))
			return -1;
		do {
			parts[column] =
				whole(part_between(values[column], stack->start, stack->end));
			if (parts[column] && write_sample(writer, profile, sample, error))
				return -1;
		} while (line_stack_advance(stack));
	}
	return 0;
}

/* An upload is limited in its samples, so there a path has one, with the first line of each frame.
 */
static int write_path(struct writer *writer, const struct profile *profile, uint32_t index,
		      struct error *error)
{
	Pprof__Label labels[LABELS_MAX], *label_list[LABELS_MAX];
	int64_t values[SAMPLE_TYPES_MAX];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	for (size_t type = 0; type < writer->type_count; type++)
		values[type] = whole(writer->types[type]->self[index]);
	sample.n_values = writer->type_count;
	sample.values = values;
	sample.labels = label_list;
	labels_for_each(key, profile->paths[index].labels)
		if (add_label(writer, &sample, &labels[sample.n_labels], key, error))
			return -1;
	if (line_stack_start(&writer->stack, profile, index, METRIC_COUNT, error))
		return -1;
	return writer->parts || line_stack_is_only(&writer->stack)
		       ? write_sample(writer, profile, sample, error)
		       : write_by_lines(writer, profile, index, sample, error);
}

static void forget_part(struct writer *writer)
{
	key_table_release(&writer->texts);
	key_table_release(&writer->functions);
	key_table_release(&writer->locations);
	writer->strings = 0;
}

/* An upload leaves out the paths that have none of its types, as where only kernelCount came late.
 */
static bool finds_next_path(struct writer *writer)
{
	const struct walk *walk = &writer->all.set.weights[0].walk;

	for (; writer->step < walk->count; writer->step++) {
		bool is_wanted = !writer->parts;

		for (size_t type = 0; !is_wanted && type < writer->type_count; type++)
			is_wanted =
				whole(writer->types[type]->self[walk->order[writer->step]]) != 0;
		if (is_wanted)
			return true;
	}
	return false;
}

static int write_part(struct writer *writer, FILE *out, const struct profile *profile,
		      enum metric wanted, struct error *error)
{
	const struct walk *walk = &writer->all.set.weights[0].walk;
	struct pprof_parts *parts = writer->parts;
	size_t samples = 0;
	int result;

	forget_part(writer);
	if ((parts && array_reserve(parts->ends, parts->capacity, parts->count + 1, error)) ||
	    gzip_start(&writer->gzip, out, error))
		return -1;
	result = write_head(writer, profile, wanted, error);
	while (result == 0 && finds_next_path(writer)) {
		result = write_path(writer, profile, walk->order[writer->step++], error);
		if (parts && (++samples >= parts->samples_max ||
			      writer->gzip.stream.total_in >= parts->bytes_max))
			break;
	}
	gzip_finish(&writer->gzip);
	if (parts) {
		parts->ends[parts->count] = (parts->count ? parts->ends[parts->count - 1] : 0) +
					    writer->gzip.stream.total_out;
		parts->count++;
	}
	return result;
}

/* A file has every sample type. An upload has those of one family. */
static void start_family(struct writer *writer, enum pprof_family family)
{
	writer->family = family;
	writer->step = writer->type_count = 0;
	for (size_t index = 0; index < writer->all.count; index++)
		if (!writer->parts || (writer->all.items[index].families >> family & 1))
			writer->types[writer->type_count++] = &writer->all.items[index];
}

static int write_all(FILE *out, const struct profile *profile, enum metric wanted,
		     struct pprof_parts *parts, struct pprof_labels *labels, struct error *error)
{
	struct writer writer = { .buffer.append = append, .parts = parts, .labels = labels };
	int result = sample_types_build(&writer.all, profile, wanted, error) ||
		     name_table_build(&writer.names, profile, false, error);

	if (result == 0 && !parts) {
		start_family(&writer, pprof_family_of(wanted));
		result = write_part(&writer, out, profile, wanted, error);
	}
	/* The spool sends the last part first, and wall time matters most. */
	for (int family = PPROF_FAMILIES; result == 0 && parts && family-- > 0;) {
		start_family(&writer, family);
		while (result == 0 && finds_next_path(&writer))
			result = write_part(&writer, out, profile, wanted, error);
	}
	forget_part(&writer);
	free(writer.stack.frames);
	name_table_release(&writer.names);
	sample_types_release(&writer.all);
	return result ? -1 : 0;
}

int pprof_write(FILE *out, const struct profile *profile, const struct view *view,
		struct error *error)
{
	const char *taken[] = { "service_name", "pyroscope_spy", "host", "target" };
	/* A series also has a host and a target, and the instance and job that Alloy adds. */
	struct pprof_labels labels = { PPROF_LABELS_MAX - 4, { taken, ARRAY_LENGTH(taken), 0 }, 0 };

	return write_all(out, profile, view->metric, NULL, view->is_for_pyroscope ? &labels : NULL,
			 error);
}

int pprof_write_parts(FILE *out, const struct profile *profile, struct pprof_parts *parts,
		      struct error *error)
{
	return write_all(out, profile, METRIC_NET, parts, &parts->labels, error);
}
