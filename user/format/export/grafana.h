/* SPDX-License-Identifier: MIT */
/*
 * Writes the data frame of Grafana's flame graph panel. It has a row for each path, parents first,
 * below a single root.
 */
#ifndef SPANBPF_FORMAT_EXPORT_GRAFANA_H
#define SPANBPF_FORMAT_EXPORT_GRAFANA_H

#include "format/format.h"

format_writer grafana_write;

#endif
