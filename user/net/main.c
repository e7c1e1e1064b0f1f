/* SPDX-License-Identifier: MIT */
/*
 * The network process. spanbpf starts it as `spanbpf-net JOB VERSION UID GID`, and sends it the
 * settings over the channel.
 */
#include "agent/settings/packing.h"
#include "base/array.h"
#include "base/log.h"
#include "base/now.h"
#include "net/client/fetch.h"
#include "net/server/server.h"

#include <grp.h>
#include <linux/capability.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TEND_NANOS (500 * NANOS_PER_MILLI)
#define MAPPED_BYTES_MIN (1 << 20)

/* Drops all rights for good, and keeps other processes of that user from reading its secrets. */
static int give_up_powers(uid_t uid, gid_t gid, struct error *error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;)
		capability++;
	if ((getuid() == 0 || geteuid() == 0) &&
	    (setgroups(0, NULL) != 0 || setresgid(gid, gid, gid) != 0 ||
	     setresuid(uid, uid, uid) != 0))
		return error_from_errno(
			error, "become user %u, for which root needs CAP_SETUID and CAP_SETGID",
			uid);
	if (syscall(SYS_capset, &header, none) != 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0 || chdir("/") != 0)
		return error_from_errno(error, "give up root's powers");
	return 0;
}

/* Checks what only libcurl and the TLS library can. `*key` names the setting at fault. */
static int check(struct settings *settings, const char **key, struct error *error)
{
	const struct webhook_settings *webhook = settings->dumps ? settings->dumps->webhook : NULL;
	struct server *trial;

	*key = "push.url";
	if (settings->push && client_check_url(settings->push->client.url, error))
		return -1;
	*key = "dumps.webhook.url";
	if (webhook && client_check_url(webhook->client.url, error))
		return -1;
	*key = "listen.cert";
	if (!settings->listen || !settings->listen->credentials.cert)
		return 0;
	trial = server_new(NULL, settings, -1, error);
	server_free(trial);
	return trial ? 0 : -1;
}

static int do_once(bool is_fetch)
{
	struct message request, verdict = { .header.kind = MESSAGE_VERDICT, .descriptor = -1 };
	struct blob_builder builder = { 0 };
	const char *key = "";
	struct error error;
	struct settings *settings;

	if (!channel_receive(CHANNEL_DESCRIPTOR, &request, BLOB_BYTES_MAX))
		return EXIT_FAILURE;
	settings = settings_unpack(request.body, &error);
	if (!settings ||
	    (is_fetch ? fetch_windows(settings->fetch, &error) : check(settings, &key, &error))) {
		blob_add(&builder, key, strlen(key));
		blob_add(&builder, "\n", 1);
		blob_add(&builder, error.message,
			 strnlen(error.message, sizeof(error) - 1 - strlen(key)));
	}
	verdict.body = blob_finish(&builder, 0, &error);
	if (verdict.body)
		channel_send(CHANNEL_DESCRIPTOR, &verdict, &(size_t){ 0 }, 0);
	settings_drop(settings);
	message_release(&request);
	message_release(&verdict);
	return 0;
}

/* Takes over the listener. */
static struct server *renew_server(struct server *server, struct store *store, int listener)
{
	const struct listen_settings *listen = store->settings->listen;
	struct error error;

	if (server && listen && server_suits(server, listen)) {
		close(listener);
		return server;
	}
	server_free(server);
	server = listen ? server_new(store, store->settings, listener, &error) : NULL;
	if (listen && !server)
		log_line("warning: %s", error.message);
	return server;
}

/* Serves until root closes the channel. Signals are ignored, so that the last windows arrive. */
static void serve(struct store *store)
{
	struct pollfd channel = { .fd = CHANNEL_DESCRIPTOR, .events = POLLIN };
	struct server *server = NULL;
	int64_t next_tend = 0;
	int listener = -1;

	for (;;) {
		struct message message = { .descriptor = -1 };

		if (poll(&channel, 1, 3 * TEND_NANOS / NANOS_PER_MILLI) > 0 &&
		    !channel_receive(CHANNEL_DESCRIPTOR, &message, BLOB_BYTES_MAX))
			break;
		if (message.body && message.header.kind == MESSAGE_LISTENER) {
			listener = message.descriptor;
			message.descriptor = -1;
		} else if (message.body) {
			store_take(store, &message);
		}
		if (message.body && message.header.kind == MESSAGE_SETTINGS) {
			server = renew_server(server, store, listener);
			listener = -1;
		}
		message_release(&message);
		if (clock_nanos(CLOCK_MONOTONIC) < next_tend)
			continue;
		next_tend = clock_nanos(CLOCK_MONOTONIC) + TEND_NANOS;
		store_tend(store);
		if (server)
			server_tend(server);
	}
	server_free(server);
}

static int run_server(struct error *error)
{
	static const int ignored[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ };
	struct store store;

	for (size_t index = 0; index < ARRAY_LENGTH(ignored); index++)
		signal(ignored[index], SIG_IGN);
	/* These make the memory of a large answer go back to the system. */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES_MIN);
	mallopt(M_TRIM_THRESHOLD, 2 * MAPPED_BYTES_MIN);
	if (store_start(&store, CHANNEL_DESCRIPTOR, error))
		return -1;
	serve(&store);
	store_stop(&store);
	return 0;
}

int main(int argc, char **argv)
{
	struct error error;

	setvbuf(stderr, NULL, _IOLBF, 0);
	signal(SIGPIPE, SIG_IGN);
	if (argc != 5 || strcmp(argv[2], SPANBPF_VERSION) != 0) {
		log_line("spanbpf-net is only for spanbpf " SPANBPF_VERSION
			 " to start; after an upgrade, restart the agent");
		return EXIT_FAILURE;
	}
	if (give_up_powers((uid_t)strtoul(argv[3], NULL, 10), (gid_t)strtoul(argv[4], NULL, 10),
			   &error) == 0) {
		curl_global_init(CURL_GLOBAL_DEFAULT);
		if (strcmp(argv[1], "serve") != 0)
			return do_once(strcmp(argv[1], "fetch") == 0);
		if (run_server(&error) == 0)
			return 0;
	}
	log_line("%s", error.message);
	return EXIT_FAILURE;
}
