/* SPDX-License-Identifier: MIT */
/*
 * The paths' series of one moment, as Prometheus reads them. The text is ten times as large as
 * the numbers, so it is made piece by piece as the client reads it.
 */
#ifndef SPANBPF_NET_METRICS_SERIES_TEXT_H
#define SPANBPF_NET_METRICS_SERIES_TEXT_H

#include "net/metrics/exposition.h"
#include "net/metrics/series.h"

struct series_text;

void series_write_targets(struct exposition *out, const struct series *series);

/* `client` is a number that stays the same from one of a client's scrapes to the next. */
struct series_text *series_text_new(struct series *series, enum syntax syntax, uint64_t client,
				    int64_t now_nanos, struct error *error);
/* Returns how much memory the text holds. This and series_text_free accept NULL. */
size_t series_text_bytes(const struct series_text *text);
void series_text_free(struct series_text *text);
/* Returns how many bytes it gave, 0 at the end, or -1 for want of memory. */
ssize_t series_text_read(struct series_text *text, char *bytes, size_t size);

#endif
