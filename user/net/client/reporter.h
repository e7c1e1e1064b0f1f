/* SPDX-License-Identifier: MIT */
/* Posts the reasons of dumps to the webhook. */
#ifndef SPANBPF_NET_CLIENT_REPORTER_H
#define SPANBPF_NET_CLIENT_REPORTER_H

#include "base/blob.h"
#include "net/client/worker.h"

#define REPORTS_MAX 32

struct reporter {
	struct worker worker;
	struct blob *reports[REPORTS_MAX];
	size_t count, tries;
	int64_t sent, lost;
};

int reporter_start(struct reporter *reporter, struct error *error);
void reporter_stop(struct reporter *reporter);
void reporter_add(struct reporter *reporter, struct blob *report);

#endif
