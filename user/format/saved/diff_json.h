/* SPDX-License-Identifier: MIT */
/* Writes a comparison as one JSON object. A figure that does not exist is null. */
#ifndef SPANBPF_FORMAT_SAVED_DIFF_JSON_H
#define SPANBPF_FORMAT_SAVED_DIFF_JSON_H

#include "format/format.h"

comparison_writer diff_json_write;

#endif
