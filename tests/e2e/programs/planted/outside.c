/* SPDX-License-Identifier: MIT */
/* Causes outside the service's own threads. */
#include "planted.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static int file;

static void *back_up(void *unused)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	file = open(path, O_RDONLY);
	for (report_own_id(); size; rest(REST_MILLIS)) {
		flock(file, LOCK_EX);
		rest(size);
		flock(file, LOCK_UN);
	}
	return unused;
}

static void take_file_lock(void)
{
	flock(file, LOCK_EX);
	flock(file, LOCK_UN);
}

static void file_lock(long unused)
{
	(void)unused;
	file = memfd_create("locked", 0);
	start_outsider("backup", back_up);
	serve(take_file_lock);
}

static void *answer(void *unused)
{
	int client = accept(file, NULL, NULL);
	char byte;

	report_own_id();
	for (int count = 1; read(client, &byte, 1) == 1; count++) {
		if (size && count % 40 == 0)
			rest(size);
		if (write(client, &byte, 1) != 1)
			break;
	}
	return unused;
}

static void ask(void)
{
	char byte = 0;

	if (write(file, &byte, 1) != 1 || read(file, &byte, 1) != 1)
		abort();
}

static void slow_server(long unused)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t length = sizeof(address);

	(void)unused;
	file = socket(AF_INET, SOCK_STREAM, 0);
	if (file < 0 || bind(file, (void *)&address, length) || listen(file, 1) ||
	    getsockname(file, (void *)&address, &length))
		abort();
	start_outsider("database", answer);
	file = socket(AF_INET, SOCK_STREAM, 0);
	if (file < 0 || connect(file, (void *)&address, length))
		abort();
	serve(ask);
}

/* The only thread sleeps while one of the kernel's workers fills its buffer. */
static void kernel_worker(long reads)
{
	static char buffer[16 << 20];
	struct io_uring_params ring = { 0 };
	int descriptor = (int)syscall(SYS_io_uring_setup, 1, &ring),
	    source = open("/dev/urandom", O_RDONLY);
	char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
			    IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, IORING_OFF_SQES);

	for (unsigned int done = 1; done <= reads; done++) {
		SPANBPF_SPAN("read");
		*entry = (struct io_uring_sqe){ .opcode = IORING_OP_READ,
						.flags = IOSQE_ASYNC,
						.fd = source,
						.addr = (uintptr_t)buffer,
						.len = sizeof(buffer) };
		__atomic_store_n((unsigned int *)(queues + ring.sq_off.tail), done,
				 __ATOMIC_RELEASE);
		syscall(SYS_io_uring_enter, descriptor, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
		__atomic_store_n((unsigned int *)(queues + ring.cq_off.head), done,
				 __ATOMIC_RELEASE);
	}
}

const struct scenario outside_scenarios[] = {
	{ "file_lock", file_lock },
	{ "slow_server", slow_server },
	{ "kernel_worker", kernel_worker },
	{ NULL, NULL },
};
