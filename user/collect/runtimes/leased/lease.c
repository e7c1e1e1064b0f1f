/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/leased/lease.h"

#include "base/now.h"
#include "collect/arena/shared_file.h"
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
	if (lease->entry->guest_invitation.serial)
		memset(lease->entry->guests, 0, sizeof(lease->entry->guests));
	memset(&lease->entry->guest_invitation, 0, sizeof(lease->entry->guest_invitation));
	announce_change(lease);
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
	entry->flags = (options->sampled ? LEASE_ALLOWS_SAMPLING : 0) |
		       (options->alloc ? LEASE_COUNTS_ALLOCATIONS : 0) |
		       (options->per_thread ? LEASE_KEEPS_THREADS_APART : 0);
	entry->probes = probes;
	entry->window_cycles = span_clock_read(clock);
	entry->long_call_cycles =
		options->sched ? (uint64_t)(LONG_CALL_NANOS * cycles_per_nano) + 1 : 0;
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
	while (lease->index < LEASES &&
	       !shared_file_lock(file->table, F_WRLCK, LEASE_HOLDER_BYTE(lease->index)))
		lease->index++;
	if (lease->index == LEASES)
		return error_set(
			error,
			"%u loaders are attached to it or to its family, which is the limit; stop one",
			LEASES);
	lease->entry = &lease->table->leases[lease->index];
	clear_entry(lease);
	lease->invitation = (struct invitation){
		.passes_to_children = follows_forks,
		.token = (uint32_t)key_mix((uint64_t)clock_nanos(CLOCK_REALTIME) + file->inode),
		.serial = __atomic_add_fetch(&lease->table->last_serial, 1, __ATOMIC_SEQ_CST)
	};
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

bool lease_pause(struct held_lease *lease)
{
	if (lease_others_are_in(lease, UINT32_MAX, UINT64_MAX))
		return false;
	TABLE_SET(lease->entry->flags, lease->entry->flags | LEASE_IS_PAUSED);
	announce_change(lease);
	return true;
}

bool lease_is_in(const struct held_lease *lease, uint32_t audience, uint64_t newest_serial)
{
	return (audience >> lease->index & 1) && lease->invitation.serial <= newest_serial;
}

bool lease_others_are_in(const struct held_lease *lease, uint32_t audience, uint64_t newest_serial)
{
	for (audience &= ~(1U << lease->index); audience; audience &= audience - 1) {
		uint32_t index = (uint32_t)__builtin_ctz(audience);

		if (shared_file_is_locked(lease->file->table, LEASE_HOLDER_BYTE(index)) &&
		    TABLE_READ(lease->table->leases[index].serial) - 1 < newest_serial)
			return true;
	}
	return false;
}

static uint64_t invitation_address(const struct held_lease *lease)
{
	return lease->file->header.invitations_address + lease->index * sizeof(struct invitation);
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

static uint64_t *find_guest(const struct held_lease *lease, uint64_t process_id)
{
	for (uint32_t guest = 0; guest < LEASE_GUESTS; guest++)
		if (lease->entry->guests[guest] == process_id)
			return &lease->entry->guests[guest];
	return NULL;
}

int lease_add_guest(struct held_lease *lease, uint64_t process_id, uint64_t since_cycles,
		    struct error *error)
{
	uint64_t *guest = find_guest(lease, 0);

	if (!guest)
		return error_set(
			error,
			"only %u processes of another user can be turned on; add CAP_DAC_OVERRIDE",
			LEASE_GUESTS);
	lease->entry->guest_invitation = lease->invitation;
	lease->entry->guest_invitation.since_cycles = since_cycles;
	TABLE_SET(*guest, process_id);
	announce_change(lease);
	return 0;
}

void lease_remove_guest(struct held_lease *lease, uint64_t process_id)
{
	uint64_t *guest = find_guest(lease, process_id);

	if (guest)
		TABLE_SET(*guest, 0);
}
