/* SPDX-License-Identifier: MIT */
/* Writes single calls as Chrome trace events, for Perfetto. */
#ifndef SPANBPF_FORMAT_EXPORT_TRACE_H
#define SPANBPF_FORMAT_EXPORT_TRACE_H

#include "format/format.h"

format_writer trace_write;

#endif
