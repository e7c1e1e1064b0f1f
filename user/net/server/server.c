/* SPDX-License-Identifier: MIT */
#include "net/server/server.h"

#include "agent/system/listener.h"
#include "base/now.h"
#include "base/text.h"
#include "net/server/routes.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <netdb.h>
#include <spanbpf/key.h>
#include <strings.h>
#include <unistd.h>

#define CONNECTIONS_MAX 32U
#define REQUEST_BYTES_MAX 16384
#define UNSENT_BYTES_MAX (128UL << 20)
/* A client gets this many times `listen.timeout` to read its answer. */
#define SENDING_TIMEOUTS 6

/* A connection carries only one request. */
struct connection {
	int socket;
	int64_t deadline_nanos; /* on CLOCK_MONOTONIC */
	struct blob *body;
	struct series_text *rest;
	struct connection *next;
};

struct server {
	struct store *store;
	struct settings *settings; /* those that the server was started with */
	bool is_loopback;
	struct MHD_Daemon *daemon;
	pthread_mutex_t lock; /* guards the connections */
	struct connection *connections;
};

static int64_t deadline_after(struct server *server, int timeouts)
{
	struct settings *settings = store_settings(server->store);
	int64_t timeout = settings->listen ? settings->listen->timeout_nanos : 0;

	settings_drop(settings);
	return clock_nanos(CLOCK_MONOTONIC) + timeouts * timeout;
}

static void note_connection(void *context, struct MHD_Connection *handle, void **slot,
			    enum MHD_ConnectionNotificationCode code)
{
	struct server *server = context;
	bool starts = code == MHD_CONNECTION_NOTIFY_STARTED;
	struct connection *connection = starts ? calloc(1, sizeof(*connection)) : *slot,
			  **link = &server->connections;
	int64_t deadline = deadline_after(server, 1);

	*slot = starts ? connection : NULL;
	if (!connection)
		return;
	pthread_mutex_lock(&server->lock);
	if (starts) {
		*connection = (struct connection){
			MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd,
			deadline, NULL, NULL, *link
		};
		*link = connection;
	} else {
		while (*link != connection)
			link = &(*link)->next;
		*link = connection->next;
		blob_drop(connection->body);
		series_text_free(connection->rest);
		free(connection);
	}
	pthread_mutex_unlock(&server->lock);
}

void server_tend(struct server *server)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC);

	pthread_mutex_lock(&server->lock);
	for (struct connection *connection = server->connections; connection;
	     connection = connection->next) {
		if (now < connection->deadline_nanos)
			continue;
		store_count_refusal(server->store, REFUSAL_TOO_SLOW);
		shutdown(connection->socket, SHUT_RDWR);
		connection->deadline_nanos = INT64_MAX;
	}
	pthread_mutex_unlock(&server->lock);
}

/* Gives the answer to its connection. Returns false if too many bytes are waiting to be sent. */
static bool hand_over(struct server *server, struct connection *connection,
		      const struct answer *answer, int64_t deadline_nanos)
{
	size_t unsent = 0;

	pthread_mutex_lock(&server->lock);
	for (const struct connection *other = server->connections; other; other = other->next)
		unsent += other->body ? other->body->size + series_text_bytes(other->rest) : 0;
	connection->body = answer->body;
	connection->rest = answer->rest;
	connection->deadline_nanos = deadline_nanos;
	pthread_mutex_unlock(&server->lock);
	return unsent <= UNSENT_BYTES_MAX;
}

/* Compares in a time that does not depend on where the first difference is. */
static bool is_same_secret(const char *given, const char *secret)
{
	size_t length = strlen(secret), size = given ? strlen(given) : 0;
	volatile size_t difference = size ^ length;

	for (size_t index = 0; index < size; index++)
		difference |= (unsigned char)(given[index] ^ secret[index % length]);
	return difference == 0;
}

static bool is_authorized(struct MHD_Connection *handle, const struct listen_settings *listen)
{
	const char *header =
		MHD_lookup_connection_value(handle, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);
	char *password = NULL, *user;
	int matches;

	if (listen->credentials.token)
		return header && strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0 &&
		       is_same_secret(header + strlen("Bearer "), listen->credentials.token);
	if (!listen->credentials.password)
		return true;
	user = MHD_basic_auth_get_username_password(handle, &password);
	matches = is_same_secret(user, listen->credentials.user);
	matches += is_same_secret(password, listen->credentials.password);
	MHD_free(user);
	MHD_free(password);
	return matches == 2;
}

/* Guards against DNS rebinding, by which a web page could read an agent that has no password. */
static bool is_own_name(const char *host)
{
	char name[64];

	if (!host || host[0] == '[')
		return true;
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(host, ":"), host);
	return strcasecmp(name, "localhost") == 0 ||
	       inet_pton(AF_INET, name, &(struct in_addr){ 0 }) == 1;
}

static bool refuse(struct answer *answer, unsigned int status, const char *why)
{
	answer->status = status;
	error_format(&answer->error, "%s", why);
	return false;
}

static bool admit(struct server *server, struct MHD_Connection *handle, const char *method,
		  const struct listen_settings *listen, struct answer *answer)
{
	const char *length = MHD_lookup_connection_value(handle, MHD_HEADER_KIND,
							 MHD_HTTP_HEADER_CONTENT_LENGTH);
	bool is_open = listen && !listen->credentials.password && !listen->credentials.token &&
		       !listen->no_auth;

	if (!listen || (is_open && !server->is_loopback))
		return refuse(answer, MHD_HTTP_SERVICE_UNAVAILABLE,
			      "the agent is leaving this address; try its new one");
	if (!is_authorized(handle, listen))
		return refuse(answer, MHD_HTTP_UNAUTHORIZED,
			      "the credentials are missing or wrong");
	if (is_open && !is_own_name(MHD_lookup_connection_value(handle, MHD_HEADER_KIND,
								MHD_HTTP_HEADER_HOST)))
		return refuse(
			answer, MHD_HTTP_FORBIDDEN,
			"without a password the agent answers only to localhost or an address; use one, or behind a proxy give --no-auth");
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return refuse(answer, MHD_HTTP_METHOD_NOT_ALLOWED,
			      "nothing here can be changed; use GET");
	if ((length && strcmp(length, "0") != 0) ||
	    MHD_lookup_connection_value(handle, MHD_HEADER_KIND, MHD_HTTP_HEADER_TRANSFER_ENCODING))
		return refuse(answer, MHD_HTTP_CONTENT_TOO_LARGE,
			      "a request has no body here; leave it out");
	return true;
}

struct parsing {
	struct request request;
	struct error *error;
};

static enum MHD_Result parse_parameter(void *context, enum MHD_ValueKind kind, const char *key,
				       const char *value)
{
	struct parsing *parsing = context;
	struct request *request = &parsing->request;
	int result = key[0] ? query_add(&request->query, key, value, parsing->error) : 0;

	(void)kind;
	request->is_bad = result < 0 || (result > 0 && !route_is_lenient(request->path));
	return request->is_bad ? MHD_NO : MHD_YES;
}

static uint64_t hash_header(struct MHD_Connection *handle, const char *name)
{
	const char *value = MHD_lookup_connection_value(handle, MHD_HEADER_KIND, name);

	return value ? name_hash(value, strlen(value)) : 0;
}

/* Of the client's address without its port, of the name that it gives itself, and of what it
 * accepts. */
static uint64_t hash_client(struct MHD_Connection *handle)
{
	const struct sockaddr *address =
		MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;

	char host[NI_MAXHOST] = "";

	getnameinfo(address,
		    address->sa_family == AF_INET ? sizeof(struct sockaddr_in)
						  : sizeof(struct sockaddr_in6),
		    host, sizeof(host), NULL, 0, NI_NUMERICHOST);
	return path_key(name_hash(host, strlen(host)),
			path_key(hash_header(handle, MHD_HTTP_HEADER_USER_AGENT),
				 hash_header(handle, MHD_HTTP_HEADER_ACCEPT)));
}

static void work_out(struct server *server, struct MHD_Connection *handle, const char *path,
		     struct answer *answer)
{
	struct parsing parsing = { { .path = path,
				     .accept = MHD_lookup_connection_value(handle, MHD_HEADER_KIND,
									   MHD_HTTP_HEADER_ACCEPT),
				     .client = hash_client(handle) },
				   &answer->error };
	struct request *request = &parsing.request;

	query_init(&request->query, route_is_for_page(path));
	MHD_get_connection_values(handle, MHD_GET_ARGUMENT_KIND, parse_parameter, &parsing);
	request->is_bad = request->is_bad || query_check(&request->query, &answer->error);
	route_answer(server->store, request, answer);
	query_release(&request->query);
}

static struct blob *spell_error(struct answer *answer)
{
	struct blob_builder builder = { 0 };
	struct error ignored;
	FILE *out = blob_stream(&builder, &ignored);

	answer->type = "text/plain; charset=utf-8";
	if (!out)
		return NULL;
	text_write_visible(out, answer->error.message, "");
	putc('\n', out);
	return blob_finish(&builder, 0, &ignored);
}

static ssize_t read_answer(void *context, uint64_t offset, char *bytes, size_t size)
{
	const struct connection *connection = context;
	ssize_t given;

	if (offset < connection->body->size) {
		if (size > connection->body->size - offset)
			size = connection->body->size - offset;
		memcpy(bytes, connection->body->bytes + offset, size);
		return (ssize_t)size;
	}
	given = series_text_read(connection->rest, bytes, size);
	if (given < 0)
		return MHD_CONTENT_READER_END_WITH_ERROR;
	return given ? given : MHD_CONTENT_READER_END_OF_STREAM;
}

/* An answer of unknown length goes in chunks, so that a client can tell if it was cut short. */
static struct MHD_Response *make_response(struct connection *connection)
{
	if (!connection->body)
		return NULL;
	if (connection->rest)
		return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, REQUEST_BYTES_MAX,
							 read_answer, connection, NULL);
	return MHD_create_response_from_buffer(connection->body->size, connection->body->bytes,
					       MHD_RESPMEM_PERSISTENT);
}

static enum MHD_Result respond(struct MHD_Connection *handle, struct connection *connection,
			       const struct answer *answer, const struct listen_settings *listen)
{
	struct MHD_Response *response = make_response(connection);
	enum MHD_Result result;

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, answer->type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	/* This header makes `go tool pprof` show the text of the error. */
	if (answer->status != MHD_HTTP_OK)
		MHD_add_response_header(response, "X-Go-Pprof", "1");
	if (answer->status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
					listen->credentials.token ? "Bearer"
								  : "Basic realm=\"spanbpf\"");
	if (answer->status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(handle, answer->status, response);
	MHD_destroy_response(response);
	return result;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libmicrohttpd's signature */
static enum MHD_Result handle_request(void *context, struct MHD_Connection *handle,
				      const char *path, const char *method, const char *version,
				      const char *upload, size_t *upload_size, void **state)
{
	struct connection *connection =
		MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
	struct server *server = context;
	struct answer answer = { 0 };
	enum MHD_Result result;
	struct settings *settings;

	(void)version, (void)upload, (void)upload_size, (void)state;
	if (!connection || connection->body)
		return MHD_NO;
	settings = store_settings(server->store);
	if (!admit(server, handle, method, settings->listen, &answer)) {
		if (answer.status == MHD_HTTP_UNAUTHORIZED || answer.status == MHD_HTTP_FORBIDDEN)
			store_count_refusal(server->store, REFUSAL_UNAUTHORIZED);
	} else if (hand_over(server, connection, &answer, INT64_MAX)) {
		work_out(server, handle, path, &answer);
	} else {
		store_count_refusal(server->store, REFUSAL_BUSY);
		refuse(&answer, MHD_HTTP_SERVICE_UNAVAILABLE,
		       "too many large answers are on their way; try later");
	}
	if (!answer.body)
		answer.body = spell_error(&answer);
	hand_over(server, connection, &answer, deadline_after(server, SENDING_TIMEOUTS));
	result = respond(handle, connection, &answer, settings->listen);
	settings_drop(settings);
	return result;
}

struct server *server_new(struct store *store, struct settings *settings, int listener,
			  struct error *error)
{
	struct server *server = calloc(1, sizeof(*server));
	struct address address = listener_address(listener);
	char *certificate = (char *)settings->listen->credentials.cert;
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_BYTES_MAX, NULL },
		{ MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)note_connection, server },
		{ certificate ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, certificate },
		{ MHD_OPTION_HTTPS_MEM_KEY, 0, (char *)settings->listen->credentials.key },
		{ MHD_OPTION_END, 0, NULL },
	};
	unsigned int flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
			     MHD_USE_ITC | (certificate ? MHD_USE_TLS : 0) |
			     (listener < 0 ? MHD_USE_NO_LISTEN_SOCKET : 0);

	if (!server) {
		(void)error_no_memory(error);
		return NULL;
	}
	*server = (struct server){ .store = store,
				   .settings = settings_hold(settings),
				   .is_loopback = address_is_loopback(&address),
				   .lock = PTHREAD_MUTEX_INITIALIZER };
	server->daemon = MHD_start_daemon(
		flags, 0, NULL, NULL, handle_request, server, MHD_OPTION_ARRAY, options,
		listener < 0 ? MHD_OPTION_END : MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_END);
	if (server->daemon)
		return server;
	error_format(
		error, "%s",
		certificate
			? "the certificate or its key cannot be used; give a matching pair, in PEM, with no passphrase"
			: "cannot start to serve; raise the limits on threads and open files");
	server_free(server);
	return NULL;
}

void server_free(struct server *server)
{
	if (!server)
		return;
	if (server->daemon) {
		/*
		 * Without this, stopping would shut down the socket that root and the next server
		 * share.
		 */
		int listener = MHD_quiesce_daemon(server->daemon);

		if (server->store)
			store_cancel_pulls(server->store, true);
		MHD_stop_daemon(server->daemon);
		if (server->store)
			store_cancel_pulls(server->store, false);
		if (listener >= 0)
			close(listener);
	}
	settings_drop(server->settings);
	free(server);
}

bool server_suits(const struct server *server, const struct listen_settings *listen)
{
	const struct listen_settings *own = server->settings->listen;

	return settings_same_text(own->address, listen->address) &&
	       settings_same_text(own->credentials.cert, listen->credentials.cert) &&
	       settings_same_text(own->credentials.key, listen->credentials.key);
}
