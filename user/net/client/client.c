/* SPDX-License-Identifier: MIT */
#include "net/client/client.h"

#include "base/blob.h"
#include "base/now.h"
#include "base/quantity.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define ANSWER_SHOWN 300
#define CONNECT_MILLIS_MAX 10000L

struct transfer {
	struct client *client;
	struct exchange *exchange;
};

static bool has_part(CURLU *url, CURLUPart part)
{
	char *text = NULL;
	bool has = curl_url_get(url, part, &text, 0) == CURLUE_OK;

	curl_free(text);
	return has;
}

/* The caller frees it with curl_url_cleanup. NULL on failure. */
static CURLU *parse_url(const char *text, struct error *error)
{
	CURLU *url = curl_url();
	char *scheme = NULL;

	if (!url || curl_url_set(url, CURLUPART_URL, text, CURLU_GUESS_SCHEME) ||
	    curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) ||
	    (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0)) {
		error_format(error,
			     "that is not an http or https URL; write it like http://host:4040");
	} else if (has_part(url, CURLUPART_USER) || has_part(url, CURLUPART_PASSWORD)) {
		error_format(
			error,
			"a password does not belong in a URL; name the user apart, and a file that has the password");
	} else {
		curl_free(scheme);
		return url;
	}
	curl_free(scheme);
	curl_url_cleanup(url);
	return NULL;
}

int client_check_url(const char *text, struct error *error)
{
	CURLU *url = parse_url(text, error);

	curl_url_cleanup(url);
	return url ? 0 : -1;
}

static int extend_url(CURLU *url, const struct exchange *exchange, struct error *error)
{
	char *path = NULL, *longer = NULL;
	int result = 0;

	if (exchange->route && curl_url_get(url, CURLUPART_PATH, &path, 0) == CURLUE_OK) {
		size_t length = strlen(path), route = strlen(exchange->route);

		length -= length && path[length - 1] == '/';
		if (length >= route && strncmp(path + length - route, exchange->route, route) == 0)
			length -= route;
		result = asprintf(&longer, "%.*s%s", (int)length, path, exchange->route) < 0 ||
			 curl_url_set(url, CURLUPART_PATH, longer, 0);
	}
	for (const char *const *pair = exchange->query; result == 0 && pair && *pair; pair++)
		result = (int)curl_url_set(url, CURLUPART_QUERY, *pair,
					   CURLU_APPENDQUERY | CURLU_URLENCODE);
	curl_free(path);
	free(longer);
	return result ? error_no_memory(error) : 0;
}

static void add_header(struct curl_slist **headers, const char *name, const char *prefix,
		       const char *value)
{
	char *line;

	if (!value || asprintf(&line, "%s: %s%s", name, prefix, value) < 0)
		return;
	*headers = curl_slist_append(*headers, line);
	free(line);
}

static void add_headers(struct curl_slist **headers, const struct pair_list *pairs)
{
	for (size_t index = 0; index < pairs->count; index++)
		add_header(headers, pairs->items[index].name, "", pairs->items[index].value);
}

static struct curl_slist *list_headers(const struct client_settings *settings,
				       const struct exchange *exchange)
{
	struct curl_slist *headers = curl_slist_append(NULL, "Expect:");

	add_header(&headers, "Content-Type", "", exchange->content_type);
	add_header(&headers, "Authorization", "Bearer ", settings->credentials.token);
	add_header(&headers, "X-Scope-OrgID", "", settings->tenant);
	add_headers(&headers, &settings->headers);
	add_headers(&headers, &settings->secret_headers);
	return headers;
}

static void set_contents(CURL *curl, CURLoption option, const char *text)
{
	struct curl_blob contents = { (void *)text, text ? strlen(text) : 0, CURL_BLOB_COPY };

	if (text)
		curl_easy_setopt(curl, option, &contents);
}

static void set_security(CURL *curl, const struct client_settings *settings, const char *host)
{
	bool verifies = !settings->insecure;

	curl_easy_setopt(curl, CURLOPT_USERNAME, settings->credentials.user);
	curl_easy_setopt(curl, CURLOPT_PASSWORD, settings->credentials.password);
	curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, verifies ? 1L : 0L);
	curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, verifies ? 2L : 0L);
	set_contents(curl, CURLOPT_CAINFO_BLOB, settings->ca);
	set_contents(curl, CURLOPT_SSLCERT_BLOB, settings->credentials.cert);
	set_contents(curl, CURLOPT_SSLKEY_BLOB, settings->credentials.key);
	if (settings->ca)
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	/* A request for this machine never goes to a proxy, whose localhost is another machine. */
	if (strcasecmp(host, "localhost") == 0 || strncmp(host, "127.", 4) == 0 ||
	    strcmp(host, "[::1]") == 0)
		curl_easy_setopt(curl, CURLOPT_PROXY, "");
}

static size_t take_answer(char *bytes, size_t one, size_t size, void *context)
{
	const struct transfer *transfer = context;
	struct exchange *exchange = transfer->exchange;
	size_t room = sizeof(exchange->answer) - 1 - exchange->answer_size;

	(void)one;
	curl_easy_getinfo(transfer->client->curl, CURLINFO_RESPONSE_CODE, &exchange->status);
	exchange->downloaded += size;
	if (exchange->downloaded > BLOB_BYTES_MAX)
		return 0;
	if (exchange->status / 100 == 2)
		return exchange->download ? fwrite(bytes, 1, size, exchange->download) : size;
	memcpy(exchange->answer + exchange->answer_size, bytes, size < room ? size : room);
	exchange->answer_size += size < room ? size : room;
	return size;
}

/* Relaxed, as in client_give_up_at: the value stands alone. */
static int is_given_up(void *context, curl_off_t down, curl_off_t down_now, curl_off_t up,
		       curl_off_t up_now)
{
	int64_t nanos =
		__atomic_load_n(&((struct client *)context)->give_up_nanos, __ATOMIC_RELAXED);

	(void)down, (void)down_now, (void)up, (void)up_now;
	return nanos && clock_nanos(CLOCK_MONOTONIC) > nanos;
}

void client_give_up_at(struct client *client, int64_t nanos)
{
	__atomic_store_n(&client->give_up_nanos, nanos, __ATOMIC_RELAXED);
}

/* Replaces a secret with stars. It also finds the start of one at the end of a cut answer. */
static void blot_out(char *answer, const char *secret)
{
	for (; secret && *answer; answer++) {
		size_t length = strnlen(answer, strlen(secret));

		if (strncmp(answer, secret, length) == 0 && (length > 3 || !secret[length]))
			memset(answer, '*', length);
	}
}

/* A server may well repeat the headers that it was sent. */
static void hide_secrets(const struct client_settings *settings, struct exchange *exchange)
{
	blot_out(exchange->answer, settings->credentials.password);
	blot_out(exchange->answer, settings->credentials.token);
	for (size_t index = 0; index < settings->secret_headers.count; index++)
		blot_out(exchange->answer, settings->secret_headers.items[index].value);
	for (char *basic = exchange->answer; (basic = strstr(basic, "Basic ")); basic++)
		memset(basic + strlen("Basic "), '*',
		       strcspn(basic + strlen("Basic "), " \"'\r\n"));
	exchange->answer[exchange->hides_answer ? 0 : strcspn(exchange->answer, "\r\n")] = '\0';
}

static int judge(const struct exchange *exchange, CURLcode code, const char *detail,
		 const char *host, struct error *error)
{
	long status = exchange->status;

	if (code == CURLE_PEER_FAILED_VERIFICATION)
		return error_set(
			error,
			"%s is not trusted: %s; name the file of the authority that signed its certificate",
			host, detail);
	if (code)
		return error_set(
			error,
			"no whole answer from %s: %s; check the URL, and that the server is up",
			host, detail[0] ? detail : curl_easy_strerror(code));
	if (status / 100 == 2)
		return 0;
	return error_set(error, "%s answered %ld%s%.*s%s", host, status,
			 exchange->answer[0] ? ": " : "", ANSWER_SHOWN, exchange->answer,
			 status == 401	     ? "; check the user, password or token"
			 : status / 100 == 3 ? "; redirects are not followed, so give the final URL"
					     : "");
}

static int perform(struct client *client, const struct client_settings *settings, CURLU *url,
		   const char *host, struct exchange *exchange, struct error *error)
{
	long millis = (long)((settings->timeout_nanos + exchange->extra_nanos) / NANOS_PER_MILLI);
	struct curl_slist *headers = list_headers(settings, exchange);
	struct transfer transfer = { client, exchange };
	char detail[CURL_ERROR_SIZE] = "";
	CURL *curl = client->curl;
	curl_off_t retry_after = 0;
	CURLcode code;

	set_security(curl, settings, host);
	curl_easy_setopt(curl, CURLOPT_CURLU, url);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "spanbpf/" SPANBPF_VERSION);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, millis);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
			 millis < CONNECT_MILLIS_MAX ? millis : CONNECT_MILLIS_MAX);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_answer);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_given_up);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	if (exchange->content_type) {
		curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->size);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, exchange->body);
	}
	code = curl_easy_perform(curl);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &exchange->status);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
	exchange->retry_after_nanos =
		retry_after > 0 && retry_after < INT32_MAX ? retry_after * NANOS_PER_SECOND : 0;
	curl_easy_reset(curl);
	curl_slist_free_all(headers);
	hide_secrets(settings, exchange);
	/* An upload that got a 2xx status has arrived, even if the rest of the answer was lost. */
	return judge(exchange, exchange->status / 100 == 2 && !exchange->download ? CURLE_OK : code,
		     detail, host, error);
}

int client_send(struct client *client, const struct client_settings *settings,
		struct exchange *exchange, struct error *error)
{
	CURLU *url = parse_url(settings->url, error);
	char *host = NULL;
	int result;

	if (!url)
		return -1;
	if (!client->curl)
		client->curl = curl_easy_init();
	if (!client->curl || curl_url_get(url, CURLUPART_HOST, &host, 0))
		result = error_no_memory(error);
	else
		result = extend_url(url, exchange, error)
				 ? -1
				 : perform(client, settings, url, host, exchange, error);
	curl_free(host);
	curl_url_cleanup(url);
	return result;
}

void client_release(struct client *client)
{
	curl_easy_cleanup(client->curl);
}
