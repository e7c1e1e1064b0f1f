/* SPDX-License-Identifier: MIT */
#include "collect/kernel/closer.h"

#include "os/background.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define JOBS_MAX 1024
/* The links that wait hold at most this share of the loader's descriptors. */
#define DESCRIPTOR_SHARE 4

struct closer {
	sem_t vacancies;
	unsigned int jobs_max;
};

struct job {
	struct closer *closer;
	void (*close_item)(void *item);
	max_align_t item[];
};

struct closer *closer_new(struct error *error)
{
	struct closer *closer = calloc(1, sizeof(*closer));
	struct rlimit limit = { 0 };

	if (!closer) {
		(void)error_no_memory(error);
		return NULL;
	}
	getrlimit(RLIMIT_NOFILE, &limit);
	closer->jobs_max = limit.rlim_max / DESCRIPTOR_SHARE < JOBS_MAX
				   ? 1 + (unsigned int)(limit.rlim_max / DESCRIPTOR_SHARE)
				   : JOBS_MAX;
	sem_init(&closer->vacancies, 0, closer->jobs_max);
	return closer;
}

static void take_vacancy(struct closer *closer)
{
	while (sem_wait(&closer->vacancies) != 0)
		;
}

static void *run_job(void *context)
{
	struct job *job = context;
	struct closer *closer = job->closer;

	job->close_item(job->item);
	free(job);
	sem_post(&closer->vacancies);
	return NULL;
}

void closer_add(struct closer *closer, void (*close_item)(void *item), void *item, size_t bytes)
{
	struct job *job = closer ? malloc(sizeof(*job) + bytes) : NULL;
	pthread_t thread;

	if (!job) {
		close_item(item);
		return;
	}
	*job = (struct job){ closer, close_item };
	memcpy(job->item, item, bytes);
	take_vacancy(closer);
	if (background_start(&thread, run_job, job) == 0)
		pthread_detach(thread);
	else
		run_job(job);
}

void closer_free(struct closer *closer)
{
	if (!closer)
		return;
	for (unsigned int job = 0; job < closer->jobs_max; job++)
		take_vacancy(closer);
	sem_destroy(&closer->vacancies);
	free(closer);
}
