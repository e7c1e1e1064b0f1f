/* SPDX-License-Identifier: MIT */
/*
 * A small bank on SQLite: threads move money between accounts and run reports, with spans around
 * transactions, statements and SQLite's own file I/O.
 *
 *   sqlite_workload DATABASE [SECONDS [THREADS]]
 */
#include <pthread.h>
#include <spanbpf.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ACCOUNTS 20000
#define OPENING_BALANCE 100
#define THREADS_MAX 64

/*
 * File I/O. SQLite calls its files through a table of methods; each file that it opens is given
 * a copy of its table in which three of them are wrapped.
 */
struct timed_methods {
	sqlite3_io_methods wrapped;
	const sqlite3_io_methods *real;
};

static sqlite3_vfs *real_vfs;

static const sqlite3_io_methods *real_methods(const sqlite3_file *file)
{
	return ((const struct timed_methods *)file->pMethods)->real;
}

static int timed_read(sqlite3_file *file, void *buffer, int bytes, sqlite3_int64 offset)
{
	SPANBPF_SPAN("read");
	return real_methods(file)->xRead(file, buffer, bytes, offset);
}

static int timed_write(sqlite3_file *file, const void *buffer, int bytes, sqlite3_int64 offset)
{
	SPANBPF_SPAN("write");
	return real_methods(file)->xWrite(file, buffer, bytes, offset);
}

static int timed_sync(sqlite3_file *file, int flags)
{
	SPANBPF_SPAN("fsync");
	return real_methods(file)->xSync(file, flags);
}

static int timed_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
		      int *out_flags)
{
	struct timed_methods *methods = (struct timed_methods *)((char *)file + real_vfs->szOsFile);
	int status = real_vfs->xOpen(real_vfs, name, file, flags, out_flags);

	(void)vfs;
	if (status != SQLITE_OK)
		return status;
	*methods = (struct timed_methods){ *file->pMethods, file->pMethods };
	methods->wrapped.xRead = timed_read;
	methods->wrapped.xWrite = timed_write;
	methods->wrapped.xSync = timed_sync;
	file->pMethods = &methods->wrapped;
	return SQLITE_OK;
}

static void time_file_io(void)
{
	static sqlite3_vfs timed_vfs;

	real_vfs = sqlite3_vfs_find(NULL);
	timed_vfs = *real_vfs;
	timed_vfs.zName = "timed";
	timed_vfs.szOsFile += (int)sizeof(struct timed_methods);
	timed_vfs.xOpen = timed_open;
	sqlite3_vfs_register(&timed_vfs, 1);
}

/* Statements. */
struct worker {
	pthread_t thread;
	sqlite3 *database;
	time_t deadline;
	unsigned int seed;
	long transfers, reports;
};

static _Noreturn void fail(sqlite3 *database)
{
	fprintf(stderr, "sqlite_workload: %s\n", sqlite3_errmsg(database));
	exit(1);
}

/* Runs SQL with up to two parameters, and returns the first column of its last row. */
static long statement(sqlite3 *database, const char *name, const char *sql, int first, int second)
{
	SPANBPF_SPAN_DYNAMIC(name);
	sqlite3_stmt *prepared;
	long value = 0;
	int status;

	SPANBPF_ENTER(preparing, "prepare");
	if (sqlite3_prepare_v2(database, sql, -1, &prepared, NULL) != SQLITE_OK)
		fail(database);
	SPANBPF_LEAVE(preparing);
	for (int position = 1; position <= sqlite3_bind_parameter_count(prepared); position++)
		sqlite3_bind_int(prepared, position, position == 1 ? first : second);
	while ((status = sqlite3_step(prepared)) == SQLITE_ROW)
		value = sqlite3_column_int64(prepared, 0);
	if (status != SQLITE_DONE)
		fail(database);
	sqlite3_finalize(prepared);
	return value;
}

/* Transactions. SQLite has one writer at a time. */
static void transfer(struct worker *worker)
{
	SPANBPF_FUNC();
	static pthread_mutex_t writer = PTHREAD_MUTEX_INITIALIZER;
	const char *update = "UPDATE accounts SET balance = balance + ? WHERE id = ?";
	int amount = 1 + rand_r(&worker->seed) % 10;

	SPANBPF_ENTER(waiting, "wait for writer");
	pthread_mutex_lock(&writer);
	SPANBPF_LEAVE(waiting);
	statement(worker->database, "BEGIN", "BEGIN IMMEDIATE", 0, 0);
	statement(worker->database, "UPDATE", update, -amount, rand_r(&worker->seed) % ACCOUNTS);
	statement(worker->database, "UPDATE", update, amount, rand_r(&worker->seed) % ACCOUNTS);
	statement(worker->database, "COMMIT", "COMMIT", 0, 0);
	pthread_mutex_unlock(&writer);
	worker->transfers++;
}

static void report(struct worker *worker)
{
	SPANBPF_FUNC();
	int first = rand_r(&worker->seed) % ACCOUNTS;

	statement(worker->database, "SELECT",
		  "SELECT sum(balance) FROM accounts WHERE id BETWEEN ? AND ?", first,
		  first + 2000);
	worker->reports++;
}

static void *serve(void *argument)
{
	struct worker *worker = argument;

	while (time(NULL) < worker->deadline)
		(rand_r(&worker->seed) % 4 ? transfer : report)(worker);
	return NULL;
}

static sqlite3 *open_bank(const char *path)
{
	sqlite3 *database;

	if (sqlite3_open(path, &database) != SQLITE_OK ||
	    sqlite3_busy_timeout(database, 10000) != SQLITE_OK ||
	    sqlite3_exec(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL", NULL,
			 NULL, NULL) != SQLITE_OK)
		fail(database);
	return database;
}

static void open_accounts(sqlite3 *database)
{
	SPANBPF_FUNC();
	statement(database, "CREATE",
		  "CREATE TABLE IF NOT EXISTS accounts(id INTEGER PRIMARY KEY, balance INTEGER)", 0,
		  0);
	statement(
		database, "INSERT",
		"WITH RECURSIVE ids(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM ids WHERE id + 1 < ?) "
		"INSERT OR IGNORE INTO accounts SELECT id, ? FROM ids",
		ACCOUNTS, OPENING_BALANCE);
}

int main(int argc, char **argv)
{
	long seconds = argc > 2 ? strtol(argv[2], NULL, 10) : 60;
	long threads = argc > 3 ? strtol(argv[3], NULL, 10) : 4;
	static struct worker workers[THREADS_MAX];
	long transfers = 0, reports = 0, money;
	sqlite3 *database;

	if (argc < 2 || seconds < 1 || threads < 1 || threads > THREADS_MAX) {
		fprintf(stderr, "usage: sqlite_workload DATABASE [SECONDS [THREADS, 1 to %d]]\n",
			THREADS_MAX);
		return 2;
	}
	time_file_io();
	database = open_bank(argv[1]);
	open_accounts(database);
	for (struct worker *worker = workers; worker < workers + threads; worker++) {
		worker->database = open_bank(argv[1]);
		worker->deadline = time(NULL) + seconds + 1;
		worker->seed = (unsigned int)(worker - workers);
		if (pthread_create(&worker->thread, NULL, serve, worker) != 0)
			return 1;
	}
	for (struct worker *worker = workers; worker < workers + threads; worker++) {
		pthread_join(worker->thread, NULL);
		sqlite3_close(worker->database);
		transfers += worker->transfers;
		reports += worker->reports;
	}
	money = statement(database, "audit", "SELECT sum(balance) FROM accounts", 0, 0);
	sqlite3_close(database);
	printf("%ld transfers, %ld reports\n", transfers, reports);
	return money == (long)ACCOUNTS * OPENING_BALANCE ? 0 : 1;
}
