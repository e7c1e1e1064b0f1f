/* SPDX-License-Identifier: MIT */
/*
 * A real program with no spans: Duktape, a JavaScript engine of 100,000 lines of C, running a
 * small script. Each run does exactly the same work, so profilers can be compared on it.
 *
 *   javascript [ROUNDS]    prints the result, and on standard error the time that it took
 *
 * `make examples-large` builds it plainly, for --func and --stacks, and with
 * -finstrument-functions.
 */
#include <duktape.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

/* The engine seeds its hashes with the address of its first block. */
#define FIRST_BLOCK ((void *)0x70000000)

static const char script[] =
	"function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
	"function round(number) {"
	"  var orders = [], sum = fib(11), index;"
	"  for (index = 0; index < 20; index++)"
	"    orders.push({ id: number + index, item: 'part-' + index, price: index * 1.25 });"
	"  JSON.parse(JSON.stringify(orders)).forEach(function (order) {"
	"    sum += order.price + order.item.replace(/[a-z]+-(\\d+)/, '$1$1').length;"
	"  });"
	"  return sum;"
	"}"
	"(function (rounds) {"
	"  for (var sum = 0; rounds > 0; rounds--) sum += round(rounds);"
	"  return sum;"
	"})";

static void *allocate(void *blocks, size_t bytes)
{
	if (++*(long *)blocks > 1)
		return malloc(bytes);
	return mmap(FIRST_BLOCK, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *reallocate(void *blocks, void *block, size_t bytes)
{
	(void)blocks;
	return realloc(block, bytes);
}

static void release(void *blocks, void *block)
{
	(void)blocks;
	free(block);
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	static long blocks;
	duk_context *engine = duk_create_heap(allocate, reallocate, release, &blocks, NULL);
	double start;

	if (!engine)
		return 1;
	duk_eval_string(engine, script);
	duk_push_number(engine, argc > 1 ? strtod(argv[1], NULL) : 1000);
	start = seconds();
	duk_call(engine, 1);
	fprintf(stderr, "took %.6f s\n", seconds() - start);
	printf("%s\n", duk_to_string(engine, -1));
	return 0;
}
