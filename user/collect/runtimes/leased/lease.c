/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/leased/lease.h"

#include "base/now.h"
#include "collect/arena/shared_file.h"
#include "collect/events/watcher.h"
#include "collect/runtimes/common/slow_rules.h"
#include "os/background.h"

#include <spanbpf/key.h>

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define LEASE_NANOS (3 * NANOS_PER_SECOND)
#define RENEWAL_MICROS 500000

#define TABLE_READ(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define TABLE_SET(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

/*
 * One thread renews all the leases of the process. So a main thread that is busy, or blocked on its
 * output, loses nothing, while a loader that is stopped or killed lets its programs go idle.
 */
static pthread_mutex_t renewal_lock = PTHREAD_MUTEX_INITIALIZER;
static struct held_lease *held_leases;
static bool is_renewing;

/* The clock is read after the store, so a lapse that a program could have seen is never missed. */
static void renew(struct held_lease *lease)
{
	enum span_clock clock = lease->file->header.clock;
	uint64_t deadline = span_clock_read(clock) + lease->length_cycles;

	__atomic_store_n(&lease->entry->deadline, deadline, __ATOMIC_SEQ_CST);
	lease->has_lapsed |= lease->deadline && span_clock_read(clock) >= lease->deadline;
	lease->deadline = deadline;
}

static void *keep_renewing(void *unused)
{
	for (;;) {
		usleep(RENEWAL_MICROS);
		pthread_mutex_lock(&renewal_lock);
		for (struct held_lease *lease = held_leases; lease; lease = lease->next)
			renew(lease);
		is_renewing = held_leases != NULL;
		if (!is_renewing)
			break;
		pthread_mutex_unlock(&renewal_lock);
	}
	pthread_mutex_unlock(&renewal_lock);
	return unused;
}

static int start_renewing(struct held_lease *lease, struct error *error)
{
	pthread_t thread;
	int result = 0;

	pthread_mutex_lock(&renewal_lock);
	renew(lease);
	lease->next = held_leases;
	held_leases = lease;
	if (!is_renewing)
		result = background_start(&thread, keep_renewing, NULL)
				 ? error_from_errno(error, "start a thread")
				 : pthread_detach(thread);
	is_renewing = result == 0;
	pthread_mutex_unlock(&renewal_lock);
	return result;
}

static void stop_renewing(struct held_lease *lease)
{
	pthread_mutex_lock(&renewal_lock);
	for (struct held_lease **link = &held_leases; *link; link = &(*link)->next) {
		if (*link == lease) {
			*link = lease->next;
			break;
		}
	}
	pthread_mutex_unlock(&renewal_lock);
}

bool lease_take_lapse(struct held_lease *lease)
{
	bool has_lapsed;

	pthread_mutex_lock(&renewal_lock);
	renew(lease);
	has_lapsed = lease->has_lapsed;
	lease->has_lapsed = false;
	pthread_mutex_unlock(&renewal_lock);
	return has_lapsed;
}

/* Release: the runtime acquires this count before it reads the leases. */
static void announce_change(struct held_lease *lease)
{
	__atomic_add_fetch(&lease->table->changes, 1, __ATOMIC_RELEASE);
}

/* The entry may be that of a loader that was killed. Its serial goes before a new one is drawn. */
static void clear_entry(struct held_lease *lease)
{
	TABLE_SET(lease->entry->serial, 0);
	TABLE_SET(lease->entry->guests_used, 0);
	memset(&lease->entry->guest_invitation, 0, sizeof(lease->entry->guest_invitation));
	announce_change(lease);
}

static void ask_for_journals(struct lease *entry, unsigned int watches)
{
	if (watches & ~WATCH_SLOW)
		entry->flags |= LEASE_JOURNALS_CALLS;
	if (watches & WATCH_SLOW) {
		entry->flags |= LEASE_JOURNALS_SLOW_CALLS;
		entry->probes |= 1U << PROBE_SLOW;
	}
}

static int fill_entry(struct held_lease *lease, const struct session_context *context,
		      uint32_t probes, struct error *error)
{
	const struct session_options *options = context->options;
	enum span_clock clock = lease->file->header.clock;
	double cycles_per_nano = context->timebase.cycles_per_nano[clock];
	struct lease *entry = lease->entry;

	lease->length_cycles = (uint64_t)(LEASE_NANOS * cycles_per_nano);
	entry->series = options->series;
	entry->flags =
		(options->sampled ? LEASE_ALLOWS_SAMPLING : 0) |
		(options->alloc ? LEASE_COUNTS_ALLOCATIONS : 0) |
		(wants_allocation_stacks(options) && context->places ? LEASE_KEEPS_ALLOCATION_STACKS
								     : 0) |
		(options->per_thread ? LEASE_KEEPS_THREADS_APART : 0);
	entry->probes = probes;
	if (options->no_bpf && context->watcher)
		ask_for_journals(entry, context->watcher->watches);
	entry->window_cycles = span_clock_read(clock);
	entry->long_call_cycles = options->sched && !options->no_bpf
					  ? (uint64_t)(LONG_CALL_NANOS * cycles_per_nano) + 1
					  : 0;
	return slow_rules_install(options, entry->slow_rules, &entry->slow_rule_count,
				  cycles_per_nano, true, error);
}

int lease_take(struct held_lease *lease, const struct family_file *file,
	       const struct session_context *context, uint32_t probes, bool follows_forks,
	       struct error *error)
{
	void *table =
		mmap(NULL, LEASE_TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file->table, 0);

	if (table == MAP_FAILED)
		return error_from_errno(error, "map its table of leases");
	lease->file = file;
	lease->table = table;
	lease->reader = (struct pool_reader){ .table = table, .table_file = file->table };
	while (lease->reader.index < LEASE_OWN &&
	       !shared_file_lock(file->table, F_WRLCK, LEASE_HOLDER_BYTE(lease->reader.index)))
		lease->reader.index++;
	if (lease->reader.index == LEASE_OWN)
		return error_set(
			error,
			"%u loaders are attached to it or to its family, which is the limit; stop one",
			LEASE_OWN);
	lease->entry = &lease->table->leases[lease->reader.index];
	clear_entry(lease);
	lease->invitation = (struct invitation){
		.passes_to_children = follows_forks,
		.token = (uint32_t)key_mix((uint64_t)clock_nanos(CLOCK_REALTIME) + file->inode),
		.serial = __atomic_add_fetch(&lease->table->last_serial, LEASE_SERIAL_STEP,
					     __ATOMIC_SEQ_CST)
	};
	lease->reader.serial = lease->invitation.serial;
	if (fill_entry(lease, context, probes, error) || start_renewing(lease, error))
		return -1;
	TABLE_SET(lease->entry->serial, lease->invitation.serial);
	announce_change(lease);
	return 0;
}

void lease_release(struct held_lease *lease)
{
	stop_renewing(lease);
	if (lease->entry)
		clear_entry(lease);
	if (lease->table)
		munmap(lease->table, LEASE_TABLE_BYTES);
	lease->table = NULL;
	lease->entry = NULL;
}

void lease_begin_window(struct held_lease *lease, uint64_t cycles)
{
	TABLE_SET(lease->entry->window_cycles, cycles);
	announce_change(lease);
}

bool lease_asks_for_journals(const struct held_lease *lease)
{
	return lease->entry->flags & (LEASE_JOURNALS_CALLS | LEASE_JOURNALS_SLOW_CALLS);
}

bool lease_pause(struct held_lease *lease)
{
	if (reader_others_are_in(&lease->reader, UINT32_MAX, UINT64_MAX, 0))
		return false;
	TABLE_SET(lease->entry->flags, lease->entry->flags | LEASE_IS_PAUSED);
	announce_change(lease);
	return true;
}

static uint64_t invitation_address(const struct held_lease *lease)
{
	return lease->file->header.invitations_address +
	       lease->reader.index * sizeof(struct invitation);
}

bool lease_has_invited(const struct held_lease *lease, const struct process_handle *process)
{
	struct invitation found;

	return process_read(process, invitation_address(lease), &found, sizeof(found)) ==
		       sizeof(found) &&
	       found.serial == lease->invitation.serial && found.token == lease->invitation.token;
}

static bool write_all(int memory, uint64_t address, const void *bytes, size_t count)
{
	errno = ESRCH; /* for a write of nothing, to a program that has gone */
	return pwrite(memory, bytes, count, (off_t)address) == (ssize_t)count;
}

/*
 * The addresses are the process's own word, so the writes go through a descriptor that is tied to
 * its present program. A write by PID could land in a set-user-ID program after an exec.
 */
int lease_invite(const struct held_lease *lease, const struct process_handle *process,
		 uint64_t since_cycles, struct error *error)
{
	const struct family_header *header = &lease->file->header;
	struct invitation invitation = lease->invitation;
	int memory = process_open_for_writing(process);
	uint64_t shut_gates[WORD_VERSIONS];
	bool is_written;

	if (memory < 0 && (errno == EACCES || errno == EPERM || errno == EROFS))
		return 0;
	invitation.since_cycles = since_cycles;
	for (size_t gate = 0; gate < WORD_VERSIONS; gate++)
		shut_gates[gate] = 1;
	is_written =
		memory >= 0 &&
		write_all(memory, invitation_address(lease), &invitation, sizeof(invitation)) &&
		write_all(memory,
			  header->identity_address +
				  offsetof(struct process_identity, counting_gates),
			  shut_gates, sizeof(shut_gates)) &&
		write_all(memory, header->semaphores_address + WORD_BYTE_DOORBELL, "\1", 1);
	if (!is_written)
		error_format_errno(error, "turn on the spans of process %d", process->pid);
	if (memory >= 0)
		close(memory);
	return is_written ? 1 : -1;
}

/* The count is in shared memory, where the program's owner could change it. */
static uint32_t find_guest(const struct held_lease *lease, uint32_t own_pid)
{
	uint32_t guest = 0, used = TABLE_READ(lease->entry->guests_used);

	while (guest < used && guest < LEASE_GUESTS && lease->entry->guests[guest] != own_pid)
		guest++;
	return guest;
}

int lease_add_guest(struct held_lease *lease, uint32_t own_pid, uint64_t since_cycles,
		    struct error *error)
{
	uint32_t guest = find_guest(lease, 0);

	if (guest == LEASE_GUESTS)
		return error_set(
			error,
			"only %u processes can be turned on without writing to them; run as root, or start them with `spanbpf run`",
			LEASE_GUESTS);
	lease->entry->guest_invitation = lease->invitation;
	lease->entry->guest_invitation.since_cycles = since_cycles;
	TABLE_SET(lease->entry->guests[guest], own_pid);
	if (guest >= lease->entry->guests_used)
		TABLE_SET(lease->entry->guests_used, guest + 1);
	announce_change(lease);
	return 0;
}

void lease_remove_guest(struct held_lease *lease, uint32_t own_pid)
{
	uint32_t guest = find_guest(lease, own_pid);

	if (guest < LEASE_GUESTS)
		TABLE_SET(lease->entry->guests[guest], 0);
}
