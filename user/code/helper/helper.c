/* SPDX-License-Identifier: MIT */
#include "code/helper/helper.h"

#include "base/now.h"
#include "base/quantity.h"
#include "os/descriptor_passing.h"
#include "os/own_code.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TABLE_SECONDS 10
#define UNWINDING_MIB 128
#define UNWINDING_SECONDS 5
#define PLACES_MIB 2048
#define PLACES_SECONDS 30
#define FILES_AN_ANSWER_MAX 64
#define TICK_MILLIS 100
#define CHORE_MILLIS 4
#define EXIT_WAIT_MILLIS 1000
#define HELPER "the helper process that reads ELF files"

/*
 * One request and its answer. The time left is counted in ticks and not by a clock, so that a
 * loader that was suspended for a while does not blame its helper.
 */
struct exchange {
	struct helper *helper;
	int ticks_left;
	int64_t next_tick_nanos;
};

struct helper helper_for_tables(struct warnings *warnings)
{
	return (struct helper){ .memory_mib = HELPER_TABLES_MIB,
				.timeout_seconds = TABLE_SECONDS,
				.warnings = warnings };
}

struct helper helper_for_places(struct warnings *warnings)
{
	return (struct helper){ .memory_mib = PLACES_MIB,
				.timeout_seconds = PLACES_SECONDS,
				.warnings = warnings };
}

struct helper helper_for_unwinding(struct warnings *warnings)
{
	return (struct helper){ .memory_mib = UNWINDING_MIB,
				.timeout_seconds = UNWINDING_SECONDS,
				.warnings = warnings };
}

static int start(struct helper *helper, struct error *error)
{
	int sockets[2], number;
	char limit[16];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
		return error_from_errno(error, "start " HELPER);
	snprintf(limit, sizeof(limit), "%d", helper->memory_mib);
	number = own_code_spawn(&pid, HELPER_NAME, limit, sockets[1]);
	close(sockets[1]);
	/* `run` reaps every child, so the PID may not stay the helper's. A pidfd does. */
	helper->pidfd = number ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
	if (helper->pidfd < 0) {
		int cause = number ? number : errno;

		close(sockets[0]);
		if (!number)
			waitpid(pid, NULL, 0);
		errno = cause;
		return error_from_errno(error, "start " HELPER);
	}
	helper->socket = sockets[0];
	helper->is_running = true;
	return 0;
}

static bool has_exited(const struct helper *helper, int wait_millis)
{
	return poll(&(struct pollfd){ .fd = helper->pidfd, .events = POLLIN }, 1, wait_millis) > 0;
}

/* The result is all zeros if other code has reaped the helper. */
static siginfo_t end_process(struct helper *helper)
{
	siginfo_t ending = { 0 };

	syscall(SYS_pidfd_send_signal, helper->pidfd, SIGKILL, NULL, 0);
	close(helper->socket);
	if (has_exited(helper, EXIT_WAIT_MILLIS))
		waitid(P_PIDFD, (id_t)helper->pidfd, &ending, WEXITED | WNOHANG);
	close(helper->pidfd);
	helper->is_running = false;
	return ending;
}

void helper_stop(struct helper *helper)
{
	if (helper->is_running)
		end_process(helper);
}

static int report_death(struct helper *helper, struct error *error)
{
	siginfo_t ending = end_process(helper);

	if (ending.si_code == CLD_EXITED && ending.si_status == HELPER_EXIT_UNCONFINED)
		return error_set(
			error, HELPER
			" could not give up its rights; allow setresuid, capset, prctl and seccomp in any seccomp filter");
	if (ending.si_code == CLD_KILLED || ending.si_code == CLD_DUMPED)
		return error_set(error, HELPER " died (%s)", strsignal(ending.si_status));
	return error_set(error, HELPER " died");
}

bool helper_is_alive(struct helper *helper)
{
	struct error warning;

	if (helper->is_running && has_exited(helper, 0)) {
		report_death(helper, &warning);
		if (helper->warnings)
			warnings_add(helper->warnings, &warning);
	}
	return helper->is_running;
}

int helper_reject(struct helper *helper, struct error *error)
{
	helper_stop(helper);
	return error_set(error, HELPER " gave a malformed answer");
}

/* Returns 0 when the socket is worth another try. */
static int wait_for_socket(struct exchange *exchange, short events, struct error *error)
{
	struct helper *helper = exchange->helper;
	const struct chore *chore = &helper->while_waiting;
	int64_t now;

	poll(&(struct pollfd){ .fd = helper->socket, .events = events }, 1,
	     chore->run ? CHORE_MILLIS : TICK_MILLIS);
	if (chore->run)
		chore->run(chore->context);
	now = clock_nanos(CLOCK_MONOTONIC);
	if (now < exchange->next_tick_nanos)
		return 0;
	exchange->next_tick_nanos = now + TICK_MILLIS * NANOS_PER_MILLI;
	if (exchange->ticks_left-- > 0)
		return 0;
	helper_stop(helper);
	return error_set(error, HELPER " took over %d s, and was ended", helper->timeout_seconds);
}

/* `file` goes with the first byte, unless it is -1. */
static int send_all(struct exchange *exchange, const void *bytes, size_t size, int file,
		    struct error *error)
{
	struct iovec rest = { (void *)bytes, size };

	while (rest.iov_len) {
		ssize_t sent = send_with_descriptor(exchange->helper->socket, &rest, 1, file,
						    MSG_DONTWAIT);

		if (sent < 0 && errno != EAGAIN)
			return report_death(exchange->helper, error);
		if (sent < 0 && wait_for_socket(exchange, POLLOUT, error))
			return -1;
		if (sent > 0) {
			rest = (struct iovec){ (char *)rest.iov_base + sent,
					       rest.iov_len - (size_t)sent };
			file = -1;
		}
	}
	return 0;
}

static int receive_all(struct exchange *exchange, void *bytes, size_t size, struct error *error)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = recv(exchange->helper->socket, (char *)bytes + done, size - done,
				   MSG_DONTWAIT);

		if (got == 0 || (got < 0 && errno != EAGAIN))
			return report_death(exchange->helper, error);
		if (got < 0 && wait_for_socket(exchange, POLLIN, error))
			return -1;
		done += got > 0 ? (size_t)got : 0;
	}
	return 0;
}

static int explain_refusal(const struct helper *helper, enum answer_status status,
			   struct helper_answer *answer, struct error *error)
{
	static const char *const causes[ANSWER_STATUSES] = {
		[ANSWER_NOT_ELF] = "not an ELF file; give the executable or shared library itself",
		[ANSWER_WRONG_CLASS] =
			"not a 64-bit little-endian file; spanbpf supports x86-64 and aarch64",
		[ANSWER_BAD_DWARF] =
			"libdw cannot read its debug information; if that is compressed with zstd, run `objcopy --compress-debug-sections=zlib` on it",
		[ANSWER_NOTHING_LOADED] =
			"nothing in it is loaded; give the linked executable or shared library",
	};

	answer->is_not_code = causes[status] != NULL;
	if (causes[status])
		return error_set(error, "%s", causes[status]);
	return error_set(error, "its tables take over %d MiB; link it again, or split it",
			 helper->memory_mib);
}

static int give_file(struct exchange *exchange, size_t length, struct error *error)
{
	struct helper *helper = exchange->helper;
	struct helper_header header = { 0 };
	char path[PATH_MAX] = "";
	int file, result;

	if (length >= sizeof(path) || !helper->open_file)
		return helper_reject(helper, error);
	if (receive_all(exchange, path, length, error))
		return -1;
	file = helper->open_file(helper->context, path);
	result = send_all(exchange, &header, sizeof(header), file, error);
	if (file >= 0)
		close(file);
	return result;
}

static int receive_header(struct exchange *exchange, struct helper_header *header,
			  struct error *error)
{
	for (int files = 0; files < FILES_AN_ANSWER_MAX; files++) {
		if (receive_all(exchange, header, sizeof(*header), error))
			return -1;
		if (header->kind != ANSWER_NEEDS_FILE)
			return 0;
		if (give_file(exchange, header->bytes, error))
			return -1;
	}
	return helper_reject(exchange->helper, error);
}

static int receive_answer(struct exchange *exchange, size_t bytes_max, struct helper_answer *answer,
			  struct error *error)
{
	struct helper *helper = exchange->helper;
	struct helper_header header;

	if (receive_header(exchange, &header, error))
		return -1;
	if (header.kind >= ANSWER_STATUSES || (header.kind != ANSWER_OK && header.bytes))
		return helper_reject(helper, error);
	if (header.kind != ANSWER_OK)
		return explain_refusal(helper, header.kind, answer, error);
	answer->bytes = header.bytes <= bytes_max ? malloc(header.bytes + 1) : NULL;
	if (!answer->bytes) {
		helper_stop(helper);
		return header.bytes > bytes_max
			       ? explain_refusal(helper, ANSWER_TOO_LARGE, answer, error)
			       : error_no_memory(error);
	}
	answer->size = header.bytes;
	if (receive_all(exchange, answer->bytes, answer->size, error) == 0)
		return 0;
	free(answer->bytes);
	*answer = (struct helper_answer){ 0 };
	return -1;
}

int helper_ask(struct helper *helper, const struct helper_request *request,
	       struct helper_answer *answer, struct error *error)
{
	struct exchange exchange = { helper, helper->timeout_seconds * 1000 / TICK_MILLIS, 0 };
	struct helper_header header = { request->kind, request->size };

	*answer = (struct helper_answer){ 0 };
	if ((!helper_is_alive(helper) && start(helper, error)) ||
	    send_all(&exchange, &header, sizeof(header), request->file, error) ||
	    send_all(&exchange, request->bytes, request->size, -1, error))
		return -1;
	return receive_answer(&exchange, request->answer_bytes_max, answer, error);
}

int helper_read_table(struct helper *helper, enum request_kind kind, int file,
		      struct helper_answer *answer, struct error *error)
{
	struct helper_request request = { .kind = kind,
					  .file = file,
					  .answer_bytes_max = (size_t)helper->memory_mib << 20 };

	return helper_ask(helper, &request, answer, error);
}
