/* SPDX-License-Identifier: MIT */
/* A preset is a YAML file with the spans of some well-known program. docs/probes.md has its keys.
 */
#ifndef SPANBPF_PARSE_PRESET_H
#define SPANBPF_PARSE_PRESET_H

#include "parse/probe_rules.h"

/* Adds a preset to a struct probe_choice. The text is a file, or the name of one that is built in.
 */
value_parser parse_preset;

#endif
