/* SPDX-License-Identifier: MIT */
/*
 * A small HTTP server that shows its own call tree, with no loader and no rights.
 *
 *   build/examples/status_route 8080 &
 *   curl localhost:8080/work
 *   curl -s localhost:8080/status | spanbpf format -f tree
 *
 * With port 0 or none, it takes any free port. It prints the one that it has.
 */
#include <spanbpf.h>
#include <spanbpf/self.h>

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void reply(int client, const char *status, const char *type, const char *body)
{
	SPANBPF_FUNC();
	dprintf(client, "HTTP/1.0 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n\r\n%s", status,
		type, strlen(body), body);
}

static void work(int client)
{
	SPANBPF_FUNC();
	{
		SPANBPF_SPAN("query");
		usleep(1000);
	}
	reply(client, "200 OK", "text/plain", "done\n");
}

static void status(int client)
{
	char *profile = spanbpf_self_json();

	if (profile)
		reply(client, "200 OK", "application/json", profile);
	else
		reply(client, "500 Internal Server Error", "text/plain", "no profile\n");
	free(profile);
}

static void serve(int client)
{
	char request[4096] = "";

	SPANBPF_SPAN("request");
	if (read(client, request, sizeof(request) - 1) <= 0)
		return;
	if (strstr(request, "GET /status ") == request)
		status(client);
	else if (strstr(request, "GET /work ") == request)
		work(client);
	else
		reply(client, "404 Not Found", "text/plain", "try /work or /status\n");
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(
					       argc > 1 ? (uint16_t)strtol(argv[1], NULL, 10) : 0),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), client;
	socklen_t size = sizeof(address);

	if (spanbpf_self_start() != 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
	    listen(listener, SOMAXCONN) != 0 ||
	    getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
		perror("status_route");
		return 1;
	}
	signal(SIGPIPE, SIG_IGN);
	dprintf(STDOUT_FILENO, "listening on 127.0.0.1:%u\n", ntohs(address.sin_port));
	while ((client = accept(listener, NULL, NULL)) >= 0) {
		serve(client);
		close(client);
	}
	return 1;
}
