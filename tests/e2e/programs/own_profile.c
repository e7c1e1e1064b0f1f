/* SPDX-License-Identifier: MIT */
/* Programs that profile themselves, and print what they read. */
#include "subject.h"

#include <errno.h>
#include <locale.h>
#include <spanbpf/self.h>
#include <sys/wait.h>

#define THREADS 4
#define READERS 2

static int workers_left = THREADS;

static void serve(long requests)
{
	while (requests-- > 0) {
		SPANBPF_SPAN("request");
		SPANBPF_SPAN("reply");
	}
}

static void print_profile(void)
{
	char *text = spanbpf_self_json();

	if (!text)
		abort();
	printf("%.*s\n", (int)strcspn(text, "\n"), text);
	fflush(stdout);
	free(text);
}

static void start(void)
{
	if (spanbpf_self_start() != 0)
		abort();
}

static void phases(long requests)
{
	if (spanbpf_self_json() || errno != EINVAL)
		abort();
	spanbpf_self_stop();
	SPANBPF_SPAN("loop");
	serve(1);
	start();
	serve(requests);
	print_profile();
	start();
	serve(requests);
	spanbpf_self_stop();
	serve(1);
	print_profile();
	start();
	serve(3 * requests);
	print_profile();
}

static void *work(void *requests)
{
	serve(*(long *)requests);
	__atomic_sub_fetch(&workers_left, 1, __ATOMIC_RELEASE);
	return NULL;
}

static void *read_meanwhile(void *unused)
{
	while (__atomic_load_n(&workers_left, __ATOMIC_ACQUIRE))
		print_profile();
	return unused;
}

static void racing(long requests_each)
{
	pthread_t threads[THREADS + READERS];

	start();
	for (int index = 0; index < THREADS + READERS; index++)
		threads[index] =
			start_thread(index < THREADS ? work : read_meanwhile, &requests_each);
	for (int index = 0; index < THREADS + READERS; index++)
		pthread_join(threads[index], NULL);
	print_profile();
}

/* More threads than there are slots, one after another, with no read in between. */
static void short_threads(long count)
{
	long requests = 1;

	start();
	while (count-- > 0)
		pthread_join(start_thread(work, &requests), NULL);
	print_profile();
}

static void beside_loader(long requests)
{
	start();
	for (int batch = 0; batch < 3; batch++) {
		checkpoint();
		serve(requests);
	}
	spanbpf_self_stop();
	checkpoint();
	serve(requests);
	print_profile();
}

static void with_child(long requests)
{
	start();
	serve(requests);
	if (fork() == 0) {
		serve(1);
		start();
		serve(2 * requests);
		print_profile();
		exit(0);
	}
	wait(NULL);
	print_profile();
}

static void wanders(long requests)
{
	if (!setlocale(LC_ALL, "") || chdir("/") != 0)
		abort();
	serve(requests);
	SPANBPF_SPAN("sleep");
	usleep(20000);
	printf("%.1f\n", 0.5);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "phases", phases },
		{ "racing", racing },
		{ "short_threads", short_threads },
		{ "beside_loader", beside_loader },
		{ "with_child", with_child },
		{ "wanders", wanders },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
