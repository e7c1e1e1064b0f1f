/* SPDX-License-Identifier: MIT */
/* Writes speedscope's "sampled" profile, with one weighted stack for each path. */
#ifndef SPANBPF_FORMAT_EXPORT_SPEEDSCOPE_H
#define SPANBPF_FORMAT_EXPORT_SPEEDSCOPE_H

#include "format/format.h"

format_writer speedscope_write;

#endif
