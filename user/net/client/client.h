/* SPDX-License-Identifier: MIT */
/* HTTP requests, with the credentials, headers and TLS options of a section of settings. */
#ifndef SPANBPF_NET_CLIENT_CLIENT_H
#define SPANBPF_NET_CLIENT_CLIENT_H

#include "agent/settings/settings.h"
#include "base/error.h"

#include <curl/curl.h>

/* Start with all zeros. A client keeps its connection between requests. */
struct client {
	CURL *curl;
	int64_t give_up_nanos; /* on CLOCK_MONOTONIC; 0 for never. See client_give_up_at */
};

struct exchange {
	const char *route; /* added to the URL's path, unless that ends with it; NULL for none */
	const char *const *query; /* KEY=VALUE, not encoded; ends in NULL */
	const char *content_type; /* NULL for a GET */
	const void *body;
	size_t size;
	FILE *download;	     /* for a successful answer; may be NULL */
	int64_t extra_nanos; /* beyond the timeout of the settings */
	bool hides_answer;

	/* Results. */
	long status; /* 0 if there was no answer */
	int64_t retry_after_nanos;
	char answer[2048]; /* the start of a failure's body, without secrets */
	size_t answer_size, downloaded;
};

/* No error shows more of a URL than its host: the rest may be a secret. */
int client_check_url(const char *url, struct error *error);
/* Fails unless the status is 2xx. */
int client_send(struct client *client, const struct client_settings *settings,
		struct exchange *exchange, struct error *error);
/* Makes the request that is running fail at that time. Any thread may call this. */
void client_give_up_at(struct client *client, int64_t nanos);
void client_release(struct client *client);

#endif
