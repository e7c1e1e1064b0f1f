/* SPDX-License-Identifier: MIT */
/* Writes /metrics: the agent's own losses and cost, and then the series of the paths. */
#ifndef SPANBPF_NET_SERVER_METRICS_PAGE_H
#define SPANBPF_NET_SERVER_METRICS_PAGE_H

#include "net/metrics/series_text.h"
#include "net/store/store.h"

/*
 * Writes all but the paths' series. Those are returned as they were at the same moment, for the
 * caller to send afterwards. Returns NULL on failure.
 */
struct series_text *metrics_page_write(FILE *stream, struct store *store, enum syntax syntax,
				       uint64_t client, struct error *error);

#endif
