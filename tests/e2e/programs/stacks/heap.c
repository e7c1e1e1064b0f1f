/* SPDX-License-Identifier: MIT */
/* Allocates in known amounts, at lines that its comments mark. Its argument says how. */
#include "busy.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <spanbpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile last;

static KEEP void leak(void)
{
	last = malloc(1000);	 /* leak */
	last = calloc(1, 50000); /* large */
	AFTER_CALL();
}

static KEEP void churn(void)
{
	last = malloc(64); /* churn */
	free(last);
	AFTER_CALL();
}

static KEEP void drip(void)
{
	last = malloc(64); /* drip */
	AFTER_CALL();
}

static KEEP void *serve(void *unused)
{
	SPANBPF_FUNC();
	for (int turn = 0; turn < 100; turn++)
		leak();
	return unused;
}

static KEEP void every_way(void)
{
	void *block = NULL;
	char *text = NULL;

	last = pvalloc(100);
	last = reallocarray(NULL, 10, 20);
	last = strndup(memset(last, 'x', 200), 199);
	last = ((void *(*)(size_t))dlsym(RTLD_DEFAULT, "__libc_malloc"))(400);
	if (posix_memalign(&block, 64, 800) == 0 && asprintf(&text, "%p", block) > 0)
		free(text);
	last = block;
}

/* NOLINTNEXTLINE(misc-no-recursion): each bit of `path` chooses a call, so the stacks all differ */
static KEEP void branch(unsigned int path, int depth)
{
	if (!depth) {
		last = malloc(16384);
		free(last);
	} else if (path & 1) {
		branch(path >> 1, depth - 1);
		last = NULL;
	} else {
		branch(path >> 1, depth - 1);
	}
	AFTER_CALL();
}

static KEEP void in_family(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, serve, NULL);
	pthread_join(thread, NULL);
	if (fork() == 0)
		_exit(serve(NULL) != NULL);
	wait(NULL);
}

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "";

	if (strcmp(how, "many") == 0)
		for (int turn = 0; turn < 1000000; turn++)
			turn % 4 ? churn() : drip();
	else if (strcmp(how, "every_way") == 0)
		every_way();
	else if (strcmp(how, "branches") == 0)
		for (unsigned int path = 0; path < 40000; path++)
			branch(path, 16);
	else if (strcmp(how, "deep") == 0)
		branch(0, 200);
	else if (strcmp(how, "in_family") == 0)
		in_family();
	else if (strcmp(how, "plugin") == 0)
		return !serve(dlopen(argv[2], RTLD_NOW | (argc > 3 ? RTLD_DEEPBIND : 0)));
	else
		while (puts("ready") && fflush(stdout) == 0 && getchar() != EOF)
			serve(NULL);
	return 0;
}
