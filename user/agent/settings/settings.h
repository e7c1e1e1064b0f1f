/* SPDX-License-Identifier: MIT */
/*
 * Settings that have been checked, as JSON that no one changes: times are nanoseconds, sizes are
 * bytes, and secrets have been read. config_schema.c lists the keys. A section may be NULL.
 */
#ifndef SPANBPF_AGENT_SETTINGS_SETTINGS_H
#define SPANBPF_AGENT_SETTINGS_SETTINGS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

static inline json_t *setting(const json_t *section, const char *key)
{
	return json_object_get(section, key);
}

/* NULL if it is not set. */
static inline const char *setting_text(const json_t *section, const char *key)
{
	return json_string_value(setting(section, key));
}

/* 0 if it is not set. */
static inline int64_t setting_whole(const json_t *section, const char *key)
{
	return json_integer_value(setting(section, key));
}

static inline double setting_real(const json_t *section, const char *key)
{
	return json_number_value(setting(section, key));
}

static inline bool setting_is_on(const json_t *section, const char *key)
{
	return json_is_true(setting(section, key));
}

static inline bool setting_is_same(const json_t *first, const json_t *second, const char *key)
{
	return setting(first, key) == setting(second, key) ||
	       json_equal(setting(first, key), setting(second, key));
}

#endif
