/* SPDX-License-Identifier: MIT */
/*
 * chaos FILE SEED ROUNDS: forks, executes, exits and kills at random. Each program has a span of
 * its own name, and counts its calls in FILE too.
 */
#include "subject.h"

#include <spanbpf/key.h>

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define PROGRAMS_MAX 4096
#define GENERATIONS 4
#define CHILDREN_MAX 3

/* A call that was killed between the two counts may or may not be in the profile. */
static struct truth {
	uint64_t programs;
	struct {
		uint64_t begun, ended;
	} calls[PROGRAMS_MAX];
} * truth;

static char **words;
static uint64_t seed, program;

static uint64_t random_below(uint64_t bound)
{
	return key_mix(seed += PATH_KEY_ROOT) % bound;
}

static void *work(void *calls)
{
	char name[32];

	snprintf(name, sizeof(name), "program %lu", program);
	for (uintptr_t call = 0; call < (uintptr_t)calls; call++) {
		__atomic_add_fetch(&truth->calls[program].begun, 1, __ATOMIC_SEQ_CST);
		mark(name);
		__atomic_add_fetch(&truth->calls[program].ended, 1, __ATOMIC_SEQ_CST);
	}
	return NULL;
}

static void execute(long generations)
{
	char seed_text[32], generations_text[32];

	snprintf(seed_text, sizeof(seed_text), "%lu", seed);
	snprintf(generations_text, sizeof(generations_text), "%ld", generations);
	execv(words[0], (char *[]){ words[0], words[1], seed_text, generations_text, NULL });
	abort();
}

static _Noreturn void end_somehow(long generations)
{
	uint64_t way = random_below(8);

	if (way == 0)
		execute(generations);
	if (way == 1)
		exit(0);
	if (way == 2) {
		SPANBPF_SPAN("doomed");
		raise(SIGKILL);
	}
	_exit(0);
}

/* NOLINTNEXTLINE(misc-no-recursion): each child has fewer generations left */
static void live(long generations)
{
	work((void *)random_below(300));
	if (random_below(4) == 0)
		pthread_join(start_thread(work, (void *)random_below(300)), NULL);
	for (uint64_t left = generations ? 1 + random_below(CHILDREN_MAX) : 0; left; left--) {
		uint64_t childs_seed = random_below(UINT64_MAX);
		pid_t child = random_below(8) ? fork() : _Fork();

		if (child == 0) {
			seed = childs_seed;
			live(generations - 1);
			end_somehow(generations - 1);
		}
		if (child > 0 && random_below(4) == 0) {
			usleep((useconds_t)random_below(2000));
			kill(child, SIGKILL);
		}
	}
	/* Otherwise the children become orphans. */
	while (random_below(4) && wait(NULL) > 0)
		;
	work((void *)random_below(300));
}

int main(int argc, char **argv)
{
	int file = argc == 4 ? open(argv[1], O_RDWR | O_CLOEXEC) : -1, lifeline[2];
	long generations;

	truth = mmap(NULL, sizeof(*truth), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (truth == MAP_FAILED)
		return 64;
	words = argv;
	seed = strtoull(argv[2], NULL, 10);
	generations = strtol(argv[3], NULL, 10);
	program = __atomic_fetch_add(&truth->programs, 1, __ATOMIC_SEQ_CST);
	if (program >= PROGRAMS_MAX)
		abort();
	if (program) {
		live(generations);
		return 0;
	}
	/* The first program outlives all the others, which hold this pipe open. */
	checkpoint();
	if (pipe(lifeline))
		abort();
	for (long round = 0; round < generations; round++)
		live(GENERATIONS);
	close(lifeline[1]);
	return read(lifeline[0], &(char){ 0 }, 1) != 0;
}
