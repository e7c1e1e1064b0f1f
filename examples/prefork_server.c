/* SPDX-License-Identifier: MIT */
/*
 * A prefork server with a client of its own. The master keeps a number of workers alive, and each
 * worker serves one connection at a time.
 *
 *   sudo build/spanbpf run --follow-forks -- build/examples/prefork_server [WORKERS [REQUESTS]]
 *
 * With no number of requests it runs until it is stopped, so that you can attach to it.
 */
#include <spanbpf.h>

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A worker is replaced after this many requests, as servers do to bound their leaks. */
#define REQUESTS_A_WORKER 250

static long count_divisors(long number)
{
	SPANBPF_FUNC();
	long count = 0;

	for (long divisor = 1; divisor <= number; divisor++)
		count += number % divisor == 0;
	return count;
}

static void serve(int connection)
{
	SPANBPF_SPAN("request");
	long number = 0;

	SPANBPF_ENTER(reading, "read");
	if (read(connection, &number, sizeof(number)) != sizeof(number))
		return;
	SPANBPF_LEAVE(reading);
	number = count_divisors(number);
	SPANBPF_SPAN("reply");
	send(connection, &number, sizeof(number), MSG_NOSIGNAL);
}

static void start_worker(int listener)
{
	if (fork() != 0)
		return;
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	for (int served = 0; served < REQUESTS_A_WORKER; served++) {
		int connection;

		{
			SPANBPF_WAIT("accept");
			connection = accept(listener, NULL, NULL);
		}
		serve(connection);
		close(connection);
	}
	_exit(0);
}

/* Each request ends when the worker hangs up. A count of 0 means no end. */
static int send_requests(const struct sockaddr_in *address, long count)
{
	for (long request = 0; !count || request < count; request++) {
		int connection = socket(AF_INET, SOCK_STREAM, 0);
		long words[2] = { 1000 + request % 9000 };

		if (connect(connection, (const struct sockaddr *)address, sizeof(*address)) != 0 ||
		    write(connection, words, sizeof(*words)) != sizeof(*words) ||
		    recv(connection, words, sizeof(words), MSG_WAITALL) != sizeof(*words)) {
			perror("request");
			return 1;
		}
		close(connection);
		usleep(count ? 0 : 1000);
	}
	printf("served %ld requests\n", count);
	return 0;
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), status = 0;
	pid_t client, ended;

	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
	    listen(listener, SOMAXCONN) != 0 ||
	    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) })) {
		perror("listen");
		return 1;
	}
	for (long workers = argc > 1 ? strtol(argv[1], NULL, 10) : 4; workers > 0; workers--)
		start_worker(listener);
	client = fork();
	if (client == 0) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		return send_requests(&address, argc > 2 ? strtol(argv[2], NULL, 10) : 0);
	}
	while ((ended = wait(&status)) > 0 && ended != client)
		start_worker(listener);
	return status != 0;
}
