/* SPDX-License-Identifier: MIT */
/* Causes in locks that the service's own threads share. */
#include "planted.h"

#define PHILOSOPHERS 5

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spinlock;
static int is_taken;

struct way {
	void (*take)(void), (*give)(void);
};

static struct way way;

static void *flush(void *unused)
{
	uint64_t id = CULPRIT_ID;

	for (report_own_id(); size; rest(REST_MILLIS)) {
		SPANBPF_SPAN("flush");
		SPANBPF_ID(id++);
		way.take();
		rest(size);
		way.give();
	}
	return unused;
}

static void pass_through(void)
{
	way.take();
	way.give();
}

static void contend(void (*take)(void), void (*give)(void), void (*inside)(void))
{
	way = (struct way){ take, give };
	start_thread(flush, NULL);
	serve(inside);
}

static void take_mutex(void)
{
	pthread_mutex_lock(&lock);
}

static void give_mutex(void)
{
	pthread_mutex_unlock(&lock);
}

static void mutex(long unused)
{
	(void)unused;
	contend(take_mutex, give_mutex, pass_through);
}

static void take_table(void)
{
	pthread_rwlock_wrlock(&table);
}

static void give_table(void)
{
	pthread_rwlock_unlock(&table);
}

static void read_table(void)
{
	pthread_rwlock_rdlock(&table);
	give_table();
}

static void rwlock(long unused)
{
	(void)unused;
	contend(take_table, give_table, read_table);
}

static void take_connection(void)
{
	take_mutex();
	while (is_taken)
		pthread_cond_wait(&changed, &lock);
	is_taken = 1;
	give_mutex();
}

static void give_connection(void)
{
	take_mutex();
	is_taken = 0;
	pthread_cond_signal(&changed);
	give_mutex();
}

static void condition(long unused)
{
	(void)unused;
	contend(take_connection, give_connection, pass_through);
}

static void take_spinlock(void)
{
	pthread_spin_lock(&spinlock);
}

static void give_spinlock(void)
{
	pthread_spin_unlock(&spinlock);
}

static void library_spinlock(long unused)
{
	(void)unused;
	pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
	contend(take_spinlock, give_spinlock, pass_through);
}

/* Neither its name nor a hint to the CPU says that this spins. */
UNMARKED void enter_gate(void)
{
	while (__atomic_exchange_n(&is_taken, 1, __ATOMIC_ACQUIRE))
		while (__atomic_load_n(&is_taken, __ATOMIC_RELAXED))
			;
}

static void leave_gate(void)
{
	__atomic_store_n(&is_taken, 0, __ATOMIC_RELEASE);
}

static void own_spinlock(long unused)
{
	(void)unused;
	contend(enter_gate, leave_gate, pass_through);
}

UNMARKED void evict_entries(void)
{
	spin(size * MILLI);
	KEEP_FRAME();
}

static void pass_and_evict(void)
{
	pass_through();
	if (is_rare())
		evict_entries();
}

static void two_causes(long unused)
{
	(void)unused;
	contend(take_mutex, give_mutex, pass_and_evict);
}

static pthread_mutex_t forks[PHILOSOPHERS];
static pthread_barrier_t seated;

static void *dine(void *own)
{
	pthread_mutex_t *left = own;

	SPANBPF_SPAN("dine");
	pthread_mutex_lock(left);
	report_own_id();
	pthread_barrier_wait(&seated);
	pthread_mutex_lock(&forks[(left - forks + 1) % size]);
	return NULL;
}

/* The number is how many threads are in the cycle. */
static void deadlock(long threads)
{
	if (threads < 2 || threads > PHILOSOPHERS)
		abort();
	pthread_barrier_init(&seated, NULL, (unsigned int)threads);
	for (long index = 1; index < threads; index++)
		start_thread(dine, &forks[index]);
	dine(forks);
}

static void *read_with_lock(void *unused)
{
	char byte;

	SPANBPF_SPAN("reload");
	take_mutex();
	report_own_id();
	pthread_barrier_wait(&seated);
	if (read(STDIN_FILENO, &byte, 1) < 0)
		abort();
	return unused;
}

static void hang(long unused)
{
	(void)unused;
	pthread_barrier_init(&seated, NULL, 2);
	start_thread(read_with_lock, NULL);
	pthread_barrier_wait(&seated);
	serve(take_mutex);
}

const struct scenario lock_scenarios[] = {
	{ "mutex", mutex },
	{ "rwlock", rwlock },
	{ "condition", condition },
	{ "library_spinlock", library_spinlock },
	{ "own_spinlock", own_spinlock },
	{ "two_causes", two_causes },
	{ "deadlock", deadlock },
	{ "hang", hang },
	{ NULL, NULL },
};
