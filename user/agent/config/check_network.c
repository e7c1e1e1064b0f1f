/* SPDX-License-Identifier: MIT */
#include "agent/config/check_network.h"

#include "agent/settings/schema.h"
#include "agent/system/listener.h"
#include "profile/labels.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TAGS_MAX 16
#define NAME_BYTES 64
#define REFUSE(...) origins_refuse(check->origins, check->error, __VA_ARGS__)

/* The check of one section. */
struct check {
	struct settings *settings;
	struct origins *origins;
	struct error *error;
	const char *key;    /* the section's dotted key */
	const char *prefix; /* of its variables in the environment */
};

static bool is_made_of(const char *text, const char *signs)
{
	for (const char *next = text; *next; next++)
		if (!isalnum((unsigned char)*next) && !strchr(signs, *next))
			return false;
	return text[0] != '\0';
}

/* If the section names no secret, PREFIX_PASSWORD or PREFIX_TOKEN in the environment is used. */
static int check_credentials(const struct check *check, struct credentials *given)
{
	char name[NAME_BYTES];
	const char *secret;

	snprintf(name, sizeof(name), "%s_%s", check->prefix, given->user ? "PASSWORD" : "TOKEN");
	secret = given->password || given->token ? NULL : getenv(name);
	if (secret && secret[0] &&
	    (strpbrk(secret, "\r\n") ||
	     schema_read_value(check->settings, &kind_text, secret,
			       given->user ? &given->password : &given->token, check->error)))
		return error_set(check->error,
				 "%s is not one line of UTF-8; set it to the secret alone", name);
	if (given->user && !given->password) {
		error_format(check->error,
			     "a user needs a password; name a file that has it, or set %s", name);
		return origins_blame(check->origins, check->error, "%s.user", check->key);
	}
	if (given->user && strchr(given->user, ':'))
		return REFUSE("a user's name has no colon; give the password in a file", "%s.user",
			      check->key);
	if (!given->user && given->password)
		return REFUSE("a password needs a user; name one", "%s.password", check->key);
	if (given->user && given->token)
		return REFUSE("there is a password too; keep one", "%s.token", check->key);
	if (!given->cert != !given->key)
		return REFUSE("a certificate and its key go together; name both files", "%s.%s",
			      check->key, given->key ? "key" : "cert");
	return 0;
}

static int check_headers(const struct check *check, const struct pair_list *headers,
			 bool are_secret)
{
	for (size_t index = 0; index < headers->count; index++) {
		const char *name = headers->items[index].name;

		if (!is_made_of(name, "-_."))
			return REFUSE(
				"a header's name has only letters, digits and hyphens; correct it",
				"%s.%s", check->key, are_secret ? "header_files" : "headers");
		if (!are_secret && strcasecmp(name, "Authorization") == 0)
			return REFUSE(
				"Authorization is a secret; name a file that has the token or the password",
				"%s.headers.%s", check->key, name);
	}
	return 0;
}

static int check_client(const struct check *check, struct client_settings *client)
{
	if (!client->url)
		return REFUSE("there is no server to send to; give its URL", "%s", check->key);
	if (check_headers(check, &client->headers, false) ||
	    check_headers(check, &client->secret_headers, true))
		return -1;
	return check_credentials(check, &client->credentials);
}

static bool has_alike_keys(const struct text_list *keys)
{
	json_t *names = json_object();
	char name[256];
	size_t count;

	for (size_t index = 0; index < keys->count; index++) {
		label_portable_name(name, sizeof(name), "label_", keys->items[index]);
		json_object_set_new(names, name, json_true());
	}
	count = json_object_size(names);
	json_decref(names);
	return count != keys->count;
}

static int check_listen(const struct check *check, struct listen_settings *listen)
{
	struct address address;

	if (check_credentials(check, &listen->credentials))
		return -1;
	if (has_alike_keys(&listen->labels))
		return REFUSE("two of these would be one label in Prometheus; take one out",
			      "listen.labels");
	if (address_parse(&address, listen->address, check->error))
		return origins_blame(check->origins, check->error, "listen.address");
	if (!address_is_loopback(&address) && !listen->credentials.password &&
	    !listen->credentials.token && !listen->no_auth)
		return REFUSE(
			"anyone who can reach this address could read the profiles; give a password or a token, or opt out with --no-auth (no_auth: true)",
			"listen.address");
	return 0;
}

static int check_push(const struct check *check, struct push_settings *push)
{
	if (push->tags.count > TAGS_MAX)
		return REFUSE("Pyroscope would have no room for spans' labels; keep to 16 tags",
			      "push.tags");
	for (size_t index = 0; index < push->tags.count; index++) {
		const char *name = push->tags.items[index].name;

		if (!is_made_of(name, "_") || !isalpha((unsigned char)name[0]) ||
		    strlen(name) >= NAME_BYTES)
			return REFUSE(
				"a tag's name is a letter, then letters, digits and underscores; rename it",
				"push.tags.%s", name);
		if (strcmp(name, "service_name") == 0 || strcmp(name, "target") == 0 ||
		    strcmp(name, "pyroscope_spy") == 0)
			return REFUSE(
				"the agent sets that tag; rename it, or give the application's name",
				"push.tags.%s", name);
	}
	return check_client(check, &push->client);
}

int check_network(struct settings *settings, struct origins *origins, struct error *error)
{
	const struct check listen = { settings, origins, error, "listen", "SPANBPF_LISTEN" };
	const struct check push = { settings, origins, error, "push", "SPANBPF_PUSH" };
	const struct check webhook = { settings, origins, error, "dumps.webhook",
				       "SPANBPF_WEBHOOK" };
	const struct check fetch = { settings, origins, error, "fetch", "SPANBPF" };

	if (settings->listen && check_listen(&listen, settings->listen))
		return -1;
	if (settings->push && check_push(&push, settings->push))
		return -1;
	if (settings->dumps && settings->dumps->webhook &&
	    check_client(&webhook, &settings->dumps->webhook->client))
		return -1;
	return settings->fetch ? check_client(&fetch, &settings->fetch->client) : 0;
}
