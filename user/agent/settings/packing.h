/* SPDX-License-Identifier: MIT */
/*
 * Turns settings into bytes and back. The bytes carry the settings to the network process, which is
 * of the same build, and tell whether a reload has changed a section.
 */
#ifndef SPANBPF_AGENT_SETTINGS_PACKING_H
#define SPANBPF_AGENT_SETTINGS_PACKING_H

#include "agent/settings/schema.h"
#include "base/blob.h"

/* Both of these return NULL on failure. */
struct blob *settings_pack(const struct settings *settings, struct error *error);
struct settings *settings_unpack(const struct blob *packed, struct error *error);

/* Compares two structs of that section, either of which may be NULL. False if memory runs out. */
bool settings_same_section(const struct section *section, const void *first, const void *second);

#endif
