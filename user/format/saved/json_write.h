/* SPDX-License-Identifier: MIT */
/* Writes a window as one line of JSON. docs/formats.md describes each field. */
#ifndef SPANBPF_FORMAT_SAVED_JSON_WRITE_H
#define SPANBPF_FORMAT_SAVED_JSON_WRITE_H

#include "format/format.h"
#include "json/writer.h"

format_writer json_write;

/* Adds the clock's rate, and the costs of a span and of a trap, to the open object. */
void json_write_span_costs(struct json_writer *json, const struct calibration *calibration);

#endif
