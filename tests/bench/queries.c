/* SPDX-License-Identifier: MIT */
/* queries ROUNDS: a fixed piece of work for SQLite, in memory. Prints how long it took. With no
 * ROUNDS, each line of input gives them. */
#include <spanbpf/clock.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static const char set_up[] =
	"CREATE TABLE account(id INTEGER PRIMARY KEY, owner TEXT, balance INTEGER);"
	"CREATE INDEX by_owner ON account(owner);"
	"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)"
	"INSERT INTO account SELECT i, 'owner' || (i * 7919 % 100), 100 FROM n";

static const char round_text[] =
	"BEGIN; UPDATE account SET balance = balance + 1 WHERE owner = 'owner7';"
	"INSERT INTO account(owner, balance) VALUES ('new', 0);"
	"DELETE FROM account WHERE owner = 'new'; COMMIT;"
	"SELECT owner, sum(balance) FROM account WHERE id < 200 GROUP BY owner ORDER BY 2 LIMIT 3";

static int run_rounds(sqlite3 *database, long rounds)
{
	uint64_t start = span_clock_read(SPAN_CLOCK_MONOTONIC);

	while (rounds-- > 0)
		if (sqlite3_exec(database, round_text, NULL, NULL, NULL))
			return 1;
	fprintf(stderr, "took %f s\n",
		(double)(span_clock_read(SPAN_CLOCK_MONOTONIC) - start) / 1e9);
	return 0;
}

int main(int argc, char **argv)
{
	sqlite3 *database;
	char line[32];

	if (sqlite3_open(":memory:", &database) ||
	    sqlite3_exec(database, set_up, NULL, NULL, NULL) ||
	    (argc > 1 && run_rounds(database, strtol(argv[1], NULL, 10))))
		return 1;
	while (argc == 1 && fgets(line, sizeof(line), stdin))
		if (run_rounds(database, strtol(line, NULL, 10)))
			return 1;
	return sqlite3_close(database);
}
