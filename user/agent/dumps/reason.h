/* SPDX-License-Identifier: MIT */
/*
 * A dump's reason is the JSON object that becomes its reason.json. docs/agent.md lists its fields.
 */
#ifndef SPANBPF_AGENT_DUMPS_REASON_H
#define SPANBPF_AGENT_DUMPS_REASON_H

#include <jansson.h>
#include <stdint.h>

/* Returns NULL if the reason has no such text. */
static inline const char *reason_text(const json_t *reason, const char *key)
{
	return json_string_value(json_object_get(reason, key));
}

/* Returns 0 if the reason has no such number. */
static inline int64_t reason_number(const json_t *reason, const char *key)
{
	return json_integer_value(json_object_get(reason, key));
}

#endif
