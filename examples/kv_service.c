/* SPDX-License-Identifier: MIT */
/*
 * A key-value service with a tail: four workers serve 5,000 requests a second, and one PUT in 100
 * calls fsync while it holds the table's lock. docs/tutorial.md finds that out.
 *
 *   kv_service [DIRECTORY [SECONDS]]
 *
 * The journal is a nameless file in DIRECTORY (default /var/tmp), which should be on a real disk.
 */
#include <pthread.h>
#include <spanbpf.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORKERS 4
#define REQUESTS_PER_SECOND 5000
#ifndef PUTS_PER_FLUSH
#define PUTS_PER_FLUSH 100
#endif
#define JOURNAL_BYTES_MAX (64 << 20)
#define KEYS 1024
#define FIELDS 128
#define QUEUE_LENGTH 4096

struct request {
	uint64_t id, queued_at;
	char line[64];
};

struct row {
	double fields[FIELDS];
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t filled;
	struct request requests[QUEUE_LENGTH];
	size_t taken, added;
	bool closed;
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER };

static struct {
	pthread_mutex_t lock;
	struct row rows[KEYS], unsaved[PUTS_PER_FLUSH];
	size_t unsaved_count;
	int journal;
	off_t journal_bytes;
} table = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void fail(const char *what)
{
	perror(what);
	exit(1);
}

static unsigned long parse(const struct request *request, struct row *row)
{
	SPANBPF_FUNC();
	char *rest;
	unsigned long key = strtoul(strchr(request->line, '/') + 1, &rest, 10);

	for (int field = 0; field < FIELDS; field++)
		row->fields[field] = strtod(rest + 1, NULL) + field;
	return key % KEYS;
}

static void render(const struct row *row, char *reply, size_t size)
{
	SPANBPF_FUNC();
	size_t length = 0;

	for (int field = 0; field < FIELDS && length < size; field++)
		length += (size_t)snprintf(reply + length, size - length, "%.3f,",
					   row->fields[field]);
}

static void lock_table(void)
{
	SPANBPF_SPAN("lock");
	pthread_mutex_lock(&table.lock);
}

static void flush(void)
{
	SPANBPF_FUNC();
	ssize_t bytes =
		pwrite(table.journal, table.unsaved, sizeof(table.unsaved), table.journal_bytes);

	if (bytes < 0 || fsync(table.journal) != 0)
		fail("kv_service: write the journal");
	table.journal_bytes = (table.journal_bytes + bytes) % JOURNAL_BYTES_MAX;
	table.unsaved_count = 0;
}

static void get(const struct request *request)
{
	SPANBPF_SPAN("GET");
	char reply[16 * FIELDS];
	unsigned long key;
	struct row row;

	SPANBPF_ID(request->id);
	key = parse(request, &row);
	lock_table();
	row = table.rows[key];
	pthread_mutex_unlock(&table.lock);
	render(&row, reply, sizeof(reply));
}

static void put(const struct request *request)
{
	SPANBPF_SPAN("PUT");
	unsigned long key;
	struct row row;

	SPANBPF_ID(request->id);
	key = parse(request, &row);
	lock_table();
	table.rows[key] = table.unsaved[table.unsaved_count++] = row;
	if (table.unsaved_count == PUTS_PER_FLUSH)
		flush();
	pthread_mutex_unlock(&table.lock);
}

static bool take(struct request *request)
{
	SPANBPF_WAIT("next request");
	bool found;

	pthread_mutex_lock(&queue.lock);
	while (queue.taken == queue.added && !queue.closed)
		pthread_cond_wait(&queue.filled, &queue.lock);
	found = queue.taken != queue.added;
	if (found)
		*request = queue.requests[queue.taken++ % QUEUE_LENGTH];
	pthread_mutex_unlock(&queue.lock);
	return found;
}

static void *work(void *unused)
{
	struct request request;

	while (take(&request)) {
		SPANBPF_RECORD("queued", request.queued_at);
		if (request.line[0] == 'P')
			put(&request);
		else
			get(&request);
	}
	return unused;
}

/* A full queue turns the request away. */
static void submit(uint64_t id, uint64_t random)
{
	struct request request = { .id = id, .queued_at = SPANBPF_NOW() };

	snprintf(request.line, sizeof(request.line), "%s /%u %u.25", random % 5 ? "GET" : "PUT",
		 (unsigned int)(random >> 8) % KEYS, (unsigned int)(random >> 20) % 1000);
	pthread_mutex_lock(&queue.lock);
	if (queue.added - queue.taken < QUEUE_LENGTH)
		queue.requests[queue.added++ % QUEUE_LENGTH] = request;
	pthread_mutex_unlock(&queue.lock);
	pthread_cond_signal(&queue.filled);
}

/* Stands in for the clients. */
static void generate(double seconds)
{
	uint64_t random = 1;
	struct timespec due;

	clock_gettime(CLOCK_MONOTONIC, &due);
	for (uint64_t id = 1; (double)id <= seconds * REQUESTS_PER_SECOND; id++) {
		due.tv_nsec += 1000000000 / REQUESTS_PER_SECOND;
		due.tv_sec += due.tv_nsec / 1000000000;
		due.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
		random = random * 6364136223846793005ULL + 1442695040888963407ULL;
		submit(id, random >> 24);
	}
	pthread_mutex_lock(&queue.lock);
	queue.closed = true;
	pthread_mutex_unlock(&queue.lock);
	pthread_cond_broadcast(&queue.filled);
}

int main(int argc, char **argv)
{
	pthread_t workers[WORKERS];
	char path[4096];

	snprintf(path, sizeof(path), "%s/kv_service.XXXXXX", argc > 1 ? argv[1] : "/var/tmp");
	table.journal = mkstemp(path);
	if (table.journal < 0 || unlink(path) != 0)
		fail(path);
	for (int index = 0; index < WORKERS; index++)
		if (pthread_create(&workers[index], NULL, work, NULL) != 0)
			fail("kv_service: start a worker");
	generate(argc > 2 ? strtod(argv[2], NULL) : 3600);
	for (int index = 0; index < WORKERS; index++)
		pthread_join(workers[index], NULL);
	return 0;
}
