/* SPDX-License-Identifier: MIT */
/* Writes a row for each path. The first seven columns are those of MongoDB's tracing profiler. */
#ifndef SPANBPF_FORMAT_TEXT_TSV_H
#define SPANBPF_FORMAT_TEXT_TSV_H

#include "format/format.h"

format_writer tsv_write;

#endif
