/* SPDX-License-Identifier: MIT */
/* The network's part of `spanbpf fetch`: writes an agent's windows to standard output. */
#ifndef SPANBPF_NET_CLIENT_FETCH_H
#define SPANBPF_NET_CLIENT_FETCH_H

#include "agent/settings/settings.h"
#include "base/error.h"

int fetch_windows(const struct fetch_settings *settings, struct error *error);

#endif
