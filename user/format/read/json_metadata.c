/* SPDX-License-Identifier: MIT */
#include "format/read/json_metadata.h"

#include "format/format.h"
#include "format/read/json_field.h"
#include "format/read/json_sources.h"

#include <stdlib.h>
#include <string.h>

static int read_whole(const struct json_node *object, const char *field, int64_t *whole,
		      struct error *error)
{
	return json_field_whole(object, field, JSON_OPTIONAL, INT64_MAX, whole, error);
}

static int read_real(const struct json_node *object, const char *field, double *real,
		     struct error *error)
{
	quantity number;

	if (json_field_number(json_member(object, field), field, JSON_OPTIONAL, &number, error))
		return -1;
	*real = (double)number;
	return 0;
}

static int read_version(const struct json_node *value, struct profile *profile, struct error *error)
{
	quantity version;

	(void)profile;
	if (json_field_number(value, value->key, JSON_WHOLE, &version, error))
		return -1;
	if (version > FORMAT_JSON_VERSION)
		return error_set(error,
				 "\"version\" is %lld and this spanbpf reads up to %d; upgrade it",
				 (long long)version, FORMAT_JSON_VERSION);
	return 0;
}

static int read_pid(const struct json_node *value, struct profile *profile, struct error *error)
{
	quantity pid;

	if (json_field_number(value, value->key, JSON_WHOLE, &pid, error))
		return -1;
	profile->pid = (int64_t)pid;
	return 0;
}

static int read_command(const struct json_node *value, struct profile *profile, struct error *error)
{
	if (!json_text(value))
		return json_field_wrong_type(value, value->key, "a string", error);
	return profile_set_command(profile, value->text, error);
}

static int read_window(const struct json_node *object, struct profile *profile, struct error *error)
{
	struct window *window = &profile->window;

	if (read_whole(object, "index", &window->index, error) ||
	    read_whole(object, "startUnixNanos", &window->start_unix_nanos, error) ||
	    read_whole(object, "durationNanos", &window->duration_nanos, error) ||
	    read_whole(object, "merged", &window->merged, error))
		return -1;
	if (window->merged == 0 || window->merged > INT32_MAX)
		window->merged = 1;
	return 0;
}

static int read_calibration(const struct json_node *object, struct profile *profile,
			    struct error *error)
{
	struct calibration *calibration = &profile->calibration;

	if (read_real(object, "cyclesPerSecond", &calibration->cycles_per_second, error) ||
	    read_real(object, "narrowNanos", &calibration->narrow_nanos, error) ||
	    read_real(object, "untimedNanos", &calibration->untimed_nanos, error) ||
	    read_real(object, "wideNanos", &calibration->wide_nanos, error))
		return -1;
	return read_real(object, "trapNanos", &calibration->trap_nanos, error);
}

static int read_losses(const struct json_node *object, struct profile *profile, struct error *error)
{
	quantity count;

	json_for_each(loss, object)
		if (json_field_number(loss, loss->key, 0, &count, error) ||
		    profile_add_loss(profile, loss->key, count, error))
			return -1;
	return 0;
}

static int read_divisor(const struct json_node *value, struct profile *profile, struct error *error)
{
	if (json_field_number(value, value->key, 0, &profile->divisor, error))
		return -1;
	return profile->divisor > 0 ? 0 : error_set(error, "\"%s\" is 0; remove it", value->key);
}

/* Findings follow from the rest of a window, so they are made again when it is written. */
static int read_findings(const struct json_node *value, struct profile *profile,
			 struct error *error)
{
	(void)error;
	profile->has_findings = value->type == JSON_NODE_ARRAY;
	return 0;
}

static int read_only_marked_waits(const struct json_node *value, struct profile *profile,
				  struct error *error)
{
	(void)error;
	profile->has_only_marked_waits = value->type == JSON_NODE_TRUE;
	return 0;
}

#define VERSION_INDEX 0

static const struct {
	const char *key;
	int (*read)(const struct json_node *value, struct profile *profile, struct error *error);
	bool is_object;
} fields[JSON_METADATA_FIELDS] = {
	[VERSION_INDEX] = { "version", read_version, false },
	{ "pid", read_pid, false },
	{ "command", read_command, false },
	{ "window", read_window, true },
	{ "calibration", read_calibration, true },
	{ "losses", read_losses, true },
	{ "normalizedBy", read_divisor, false },
	{ "findings", read_findings, false },
	{ "onlyMarkedWaits", read_only_marked_waits, false },
	{ "modules", json_read_modules, false },
};

/* Returns JSON_METADATA_FIELDS for any other key. */
static size_t index_of(const char *key)
{
	size_t index = 0;

	while (index < JSON_METADATA_FIELDS && strcmp(key, fields[index].key) != 0)
		index++;
	return index;
}

bool json_metadata_has_key(const char *key)
{
	return index_of(key) < JSON_METADATA_FIELDS;
}

int json_metadata_keep(struct json_metadata *metadata, const struct json_node *member,
		       struct error *error)
{
	struct json_node **field = &metadata->fields[index_of(member->key)];

	free(*field);
	*field = json_node_copy(member, error);
	return *field ? 0 : -1;
}

static int apply_field(const struct json_metadata *metadata, size_t index, struct profile *profile,
		       struct error *error)
{
	const struct json_node *value = metadata->fields[index];

	if (!value)
		return 0;
	if (fields[index].is_object && value->type != JSON_NODE_OBJECT)
		json_field_wrong_type(value, value->key, "an object", error);
	else if (fields[index].read(value, profile, error) == 0)
		return 0;
	return error_prefix(error, "line %zu", value->line);
}

int json_metadata_check_version(const struct json_metadata *metadata, struct error *error)
{
	return apply_field(metadata, VERSION_INDEX, NULL, error);
}

int json_metadata_apply(const struct json_metadata *metadata, struct profile *profile,
			struct error *error)
{
	for (size_t index = 0; index < JSON_METADATA_FIELDS; index++)
		if (apply_field(metadata, index, profile, error))
			return -1;
	return 0;
}

void json_metadata_release(struct json_metadata *metadata)
{
	for (size_t index = 0; index < JSON_METADATA_FIELDS; index++)
		free(metadata->fields[index]);
}
