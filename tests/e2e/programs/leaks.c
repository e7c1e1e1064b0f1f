/* SPDX-License-Identifier: MIT */
/* Programs whose allocations are known. */
#include "subject.h"

#include <malloc.h>
#include <sys/wait.h>

static void *volatile escaped;

static void *keep(void *block)
{
	escaped = block;
	return block;
}

static void churn(long blocks)
{
	SPANBPF_FUNC();
	while (blocks-- > 0)
		free(keep(malloc(100)));
}

static void leak(long blocks, size_t bytes)
{
	SPANBPF_FUNC();
	while (blocks-- > 0)
		keep(malloc(bytes));
}

/* 1 MiB a second, in 128-byte blocks, beside ten times as many that are freed. */
static void drip(long seconds)
{
	const long steps = 64, start = now_nanos();

	for (long step = 1; step <= seconds * steps; step++) {
		SPANBPF_SPAN("request");
		leak(128, 128);
		churn(1280);
		while (now_nanos() < start + step * 1000000000 / steps)
			usleep(1000);
	}
}

static void *free_elsewhere(void *block)
{
	SPANBPF_FUNC();
	free(block);
	return NULL;
}

static void every_function(long unused)
{
	void *block;

	(void)unused;
	{
		SPANBPF_SPAN("freed");
		block = keep(realloc(keep(calloc(10, 20)), 1 << 20));
		free(keep(aligned_alloc(64, 128)));
		free(keep(memalign(64, 300)));
		free(keep(valloc(400)));
	}
	pthread_join(start_thread(free_elsewhere, block), NULL);
	SPANBPF_SPAN("kept");
	SPANBPF_LABEL("key", "value");
	if (posix_memalign(&block, 64, 1000) == 0)
		keep(block);
	keep(strdup("twelve bytes"));
	keep(reallocarray(NULL, 1000, 100));
	/* The child frees a block that only its parent was told of. */
	if (fork() == 0) {
		free(block);
		_exit(0);
	}
	wait(NULL);
}

/* A block is freed a step after it was allocated, which may be in a later attach. */
static void in_steps(long unused)
{
	void *last = NULL;

	(void)unused;
	SPANBPF_SPAN("loop");
	for (;;) {
		checkpoint();
		free(last);
		last = keep(malloc(1 << 20));
		leak(10, 1000);
	}
}

static void too_many_blocks(long blocks)
{
	leak(blocks, 16384);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "drip", drip },	  { "every_function", every_function },
		{ "in_steps", in_steps }, { "too_many_blocks", too_many_blocks },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
