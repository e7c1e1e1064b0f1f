/* SPDX-License-Identifier: MIT */
/*
 * Writes Callgrind's format, for KCachegrind. The format holds only callers and callees, so a name
 * that is nested in itself gets its level added, as in f'2. Its time would otherwise count twice.
 */
#ifndef SPANBPF_FORMAT_EXPORT_CALLGRIND_H
#define SPANBPF_FORMAT_EXPORT_CALLGRIND_H

#include "format/format.h"

format_writer callgrind_write;

#endif
