/* SPDX-License-Identifier: MIT */
/*
 * Services with one planted cause of a slow tail. The number is how many milliseconds the cause
 * takes at a time, and 0 removes it. Each prints the PID or the thread's id of its culprit.
 */
#include "subject.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define MILLI 1000000L
#define REQUESTS 1000
#define WORK_NANOS 200000
#define EVERY_MILLIS 12

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static long millis;
static int file;

static void nothing(void)
{
}

static void serve(void (*inside)(void))
{
	for (int request = 0; request < REQUESTS; request++) {
		SPANBPF_SPAN("request");
		spin(WORK_NANOS);
		inside();
	}
}

static void rest(long milliseconds)
{
	usleep((useconds_t)milliseconds * 1000);
}

static void report_own_id(void)
{
	dprintf(STDOUT_FILENO, "%d\n", gettid());
}

/* The child is not profiled, and ends with its parent. */
static void start_outsider(const char *name, void *(*body)(void *))
{
	if (fork() != 0)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, name);
	body(NULL);
	_exit(0);
}

static void stay_on_one_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void *compact(void *unused)
{
	for (report_own_id(); millis; rest(EVERY_MILLIS)) {
		SPANBPF_SPAN("compact");
		spin(millis * MILLI);
	}
	return unused;
}

static void busy_thread(long number)
{
	millis = number;
	stay_on_one_cpu();
	start_thread(compact, NULL);
	serve(nothing);
}

static void busy_process(long number)
{
	millis = number;
	stay_on_one_cpu();
	start_outsider("neighbour", compact);
	serve(nothing);
}

static void *flush(void *unused)
{
	for (report_own_id(); millis; rest(EVERY_MILLIS)) {
		SPANBPF_SPAN("flush");
		pthread_mutex_lock(&first);
		rest(millis);
		pthread_mutex_unlock(&first);
	}
	return unused;
}

static void take_mutex(void)
{
	pthread_mutex_lock(&first);
	pthread_mutex_unlock(&first);
}

static void mutex(long number)
{
	millis = number;
	start_thread(flush, NULL);
	serve(take_mutex);
}

static void *back_up(void *unused)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	file = open(path, O_RDONLY);
	for (report_own_id(); millis; rest(EVERY_MILLIS)) {
		flock(file, LOCK_EX);
		rest(millis);
		flock(file, LOCK_UN);
	}
	return unused;
}

static void take_file_lock(void)
{
	flock(file, LOCK_EX);
	flock(file, LOCK_UN);
}

static void file_lock(long number)
{
	millis = number;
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
		if (millis && count % 40 == 0)
			rest(millis);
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

static void slow_server(long number)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);

	millis = number;
	file = socket(AF_INET, SOCK_STREAM, 0);
	if (file < 0 || bind(file, (void *)&address, size) || listen(file, 1) ||
	    getsockname(file, (void *)&address, &size))
		abort();
	start_outsider("database", answer);
	file = socket(AF_INET, SOCK_STREAM, 0);
	if (file < 0 || connect(file, (void *)&address, size))
		abort();
	serve(ask);
}

static void resize_now_and_then(void)
{
	static int count;

	if (millis && ++count % 40 == 0) {
		SPANBPF_SPAN("resize");
		spin(millis * MILLI);
	}
}

static void rare_work(long number)
{
	millis = number;
	serve(resize_now_and_then);
}

static void healthy(long unused)
{
	(void)unused;
	serve(nothing);
}

/* Batches of jobs arrive at once, so that they queue although none is slow. */
static void backlog(long jobs)
{
	for (int batch = 0; batch < 10; batch++) {
		uint64_t queued = SPANBPF_NOW();

		for (long job = 0; job < jobs; job++) {
			SPANBPF_SPAN("job");
			SPANBPF_RECORD("queued", queued);
			SPANBPF_SPAN("encode");
			spin(WORK_NANOS);
		}
	}
}

static void *lock_backwards(void *barrier)
{
	SPANBPF_SPAN("refund");
	pthread_mutex_lock(&second);
	report_own_id();
	pthread_barrier_wait(barrier);
	pthread_mutex_lock(&first);
	return NULL;
}

static void deadlock(long unused)
{
	pthread_barrier_t barrier;

	(void)unused;
	pthread_barrier_init(&barrier, NULL, 2);
	SPANBPF_SPAN("transfer");
	pthread_mutex_lock(&first);
	start_thread(lock_backwards, &barrier);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(&second);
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

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "busy_thread", busy_thread },
		{ "busy_process", busy_process },
		{ "mutex", mutex },
		{ "file_lock", file_lock },
		{ "slow_server", slow_server },
		{ "rare_work", rare_work },
		{ "healthy", healthy },
		{ "backlog", backlog },
		{ "deadlock", deadlock },
		{ "kernel_worker", kernel_worker },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
