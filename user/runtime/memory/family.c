/* SPDX-License-Identifier: MIT */
#include "runtime/memory/family.h"

#include "runtime/memory/descriptors.h"
#include "runtime/memory/reserved.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* Under RLIMIT_AS, the runtime takes no more than this share of the address space. */
#define ADDRESS_SPACE_SHARE 16
#define USUAL_SLOTS_MIN 2

/* A nop and a return. */
#if defined(__x86_64__)
#define STUB_CODE 0xccccccccccccc390ULL
#else
#define STUB_CODE 0xd65f03c0d503201fULL
#endif

/* The smallest slots bound the number of threads, so they shrink last. */
void spanbpf_size_memory(bool with_children)
{
	struct runtime *runtime = &spanbpf_runtime;
	struct pool_shape *own = &runtime->pools[POOL_FOUNDER],
			  *children = &runtime->pools[POOL_CHILDREN];
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
	uint64_t room;

	getrlimit(RLIMIT_AS, &limit);
	room = limit.rlim_cur / ADDRESS_SPACE_SHARE;
	while (runtime->shrink < ARENA_SHRINK_MAX &&
	       (ARENA_SHARDS >> runtime->shrink) * THREAD_BYTES > room / 8)
		runtime->shrink++;
	own->smallest_slots = ARENA_SHARDS >> runtime->shrink;
	children->smallest_slots = with_children ? 2 * own->smallest_slots : 0;
	for (own->usual_slots = ARENA_SHARDS;; own->usual_slots /= 2) {
		children->usual_slots = own->usual_slots * (runtime->shrink ? 1 : 2);
		if (own->usual_slots == USUAL_SLOTS_MIN ||
		    pool_bytes(own) + pool_bytes(children) <= room / 8 * 7)
			return;
	}
}

/* Returns -1 if the process may not have a memfd of this size. */
static int make_sealed_file(const char *name, uint64_t bytes)
{
	struct rlimit file_size;
	int file;

	/* Growing a file past the limit would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || file_size.rlim_cur < bytes)
		return -1;
	file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (file < 0 || (ftruncate(file, (off_t)bytes) == 0 &&
			 fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0))
		return file;
	close(file);
	return -1;
}

/* The founder's pool comes first, and decides for all the files. */
static void share_with_own_user(int file, enum pool_kind kind, const char *memory, uint64_t bytes)
{
	struct runtime *runtime = &spanbpf_runtime;

	if (kind == POOL_FOUNDER && runtime->keeps_descriptors)
		runtime->keeps_descriptors = !spanbpf_needs_no_descriptors(memory, bytes);
	if (!runtime->keeps_descriptors)
		return;
	spanbpf_keep_descriptor(file);
	if (kind == POOL_CHILDREN)
		runtime->has_bell = mmap(&spanbpf_bell_page, PAGE_BYTES_MAX, PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED;
}

static char *map_shared(int file, uint64_t bytes, int protection)
{
	char *memory = mmap(NULL, bytes, protection,
			    MAP_SHARED | MAP_NORESERVE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

/* Returns whether all of the pool is open. */
static bool open_pool(char *memory, const struct pool_shape *shape, enum pool_kind kind)
{
	if (spanbpf_open_whole(memory, pool_bytes(shape)))
		return true;
	for (uint32_t tier = 0; tier < SLOT_TIERS; tier++) {
		struct tier_range range = pool_tier(shape, tier);

		mprotect(memory + range.offset,
			 lower(range.count, first_open_slots(kind, tier)) * tier_bytes(tier),
			 PROT_READ | PROT_WRITE);
	}
	return false;
}

static bool make_pool(enum pool_kind kind)
{
	struct pool_shape *shape = &spanbpf_runtime.pools[kind];
	uint64_t bytes = pool_bytes(shape);
	int file = bytes ? make_sealed_file(POOL_FILE_NAME, bytes) : -1;
	char *memory = bytes ? map_shared(file, bytes, PROT_NONE) : NULL;

	if (file >= 0 && memory)
		share_with_own_user(file, kind, memory, bytes);
	if (file >= 0)
		close(file);
	shape->address = 0;
	if (!memory)
		return false;
	/* A child may be less trusted, and a core dump would allocate every hole. */
	if (kind == POOL_FOUNDER)
		madvise(memory, bytes, MADV_DONTFORK);
	madvise(memory, bytes, MADV_DONTDUMP);
	madvise(memory, bytes, MADV_NOHUGEPAGE);
	if (mprotect(memory, ARENA_BLOCK_BYTES, PROT_READ | PROT_WRITE) != 0) {
		munmap(memory, bytes);
		return false;
	}
	spanbpf_runtime.pools_are_open &= open_pool(memory, shape, kind);
	((struct pool_head *)memory)->magic = ARENA_MAGIC;
	((struct pool_head *)memory)->version = ARENA_VERSION;
	shape->address = (uintptr_t)memory;
	return true;
}

static void unmap_pool(enum pool_kind kind)
{
	struct pool_shape *shape = &spanbpf_runtime.pools[kind];

	if (shape->address)
		munmap((void *)shape->address, pool_bytes(shape));
	shape->address = 0;
}

/* Returns NULL where a policy forbids code in a memfd. */
static const char *map_stubs(int file)
{
	uint64_t code[LEASES * PROBE_KINDS];
	void *memory;

	for (size_t stub = 0; stub < sizeof(code) / sizeof(*code); stub++)
		code[stub] = STUB_CODE;
	if (pwrite(file, code, sizeof(code), LEASE_TABLE_BYTES) != sizeof(code))
		return NULL;
	memory = mmap(NULL, sizeof(code), PROT_READ | PROT_EXEC, MAP_PRIVATE, file,
		      LEASE_TABLE_BYTES);
	return memory == MAP_FAILED ? NULL : memory;
}

static struct family_header describe_family(uint32_t flags)
{
	const struct runtime *runtime = &spanbpf_runtime;

	return (struct family_header){
		.magic = ARENA_MAGIC,
		.version = ARENA_VERSION,
		.clock = runtime->clock,
		.flags = flags | (runtime->blocks ? ARENA_SEES_MALLOC : 0) |
			 (runtime->alloc_services ? ARENA_TAKES_STACKS : 0),
		.has_stubs = runtime->stubs != NULL,
		.has_bell = runtime->has_bell,
		.founder_id = spanbpf_process.identity.id,
		.semaphores_address = (uintptr_t)&spanbpf_semaphores,
		.invitations_address = (uintptr_t)runtime->invitations,
		.identity_address = (uintptr_t)&spanbpf_process.identity,
		.stacks_address = (uintptr_t)runtime->threads,
		.top_offset = (uint64_t)spanbpf_find_top(),
		.long_calls_offset = (uint64_t)spanbpf_find_long_calls(),
		.pools = { runtime->pools[POOL_FOUNDER], runtime->pools[POOL_CHILDREN] },
	};
}

/* The mapping is private, so it shows what loaders write, and no child can write through it. */
static const struct lease_table *make_table_in_file(int file, uint32_t flags)
{
	struct family_header header;
	void *memory = MAP_FAILED;

	spanbpf_runtime.stubs = map_stubs(file);
	header = describe_family(flags);
	/* The mapping keeps the file open, and so keeps the lock. */
	header.holds_lock =
		fcntl(file, F_OFD_SETLK,
		      &(struct flock){
			      .l_type = F_RDLCK, .l_start = LEASE_FAMILY_BYTE, .l_len = 1 }) == 0;
	if (pwrite(file, &spanbpf_runtime.detour_address, sizeof(uint64_t),
		   offsetof(struct lease_table, detour_address)) == sizeof(uint64_t) &&
	    pwrite(file, &header, sizeof(header), 0) == sizeof(header))
		memory = mmap(NULL, LEASE_TABLE_BYTES, PROT_READ, MAP_PRIVATE, file, 0);
	if (spanbpf_runtime.keeps_descriptors)
		spanbpf_keep_descriptor(file);
	close(file);
	return memory == MAP_FAILED ? NULL : memory;
}

static const struct lease_table *make_table(uint32_t flags)
{
	int file = make_sealed_file(LEASE_FILE_NAME, LEASE_FILE_BYTES);
	struct lease_table *table;

	if (file >= 0)
		return make_table_in_file(file, flags);
	table = (struct lease_table *)map_shared(-1, LEASE_FILE_BYTES, PROT_READ | PROT_WRITE);
	if (!table)
		return NULL;
	table->detour_address = spanbpf_runtime.detour_address;
	table->header = describe_family(flags);
	mprotect(table, LEASE_FILE_BYTES, PROT_READ);
	return table;
}

/* A loader finds the table by its mapping, so that comes last. */
bool spanbpf_found_family(uint32_t flags)
{
	struct runtime *runtime = &spanbpf_runtime;

	runtime->pools_are_open = true;
	if (!make_pool(POOL_FOUNDER))
		return false;
	make_pool(POOL_CHILDREN);
	runtime->table = make_table(flags);
	if (!runtime->table) {
		unmap_pool(POOL_FOUNDER);
		unmap_pool(POOL_CHILDREN);
		return false;
	}
	spanbpf_process.pool = POOL_FOUNDER;
	spanbpf_process.may_take_slots = true;
	return true;
}

void spanbpf_leave_family(void)
{
	struct runtime *runtime = &spanbpf_runtime;

	memset(runtime->invitations, 0, sizeof(runtime->invitations));
	if (runtime->table)
		munmap((void *)runtime->table, LEASE_TABLE_BYTES);
	if (runtime->stubs)
		munmap((void *)runtime->stubs, STUB_OFFSET(LEASES, 0));
	runtime->table = NULL;
	runtime->stubs = NULL;
}

void spanbpf_use_clock(enum span_clock clock)
{
	/* This only bounds the cost of a trap, so a guess will do: x86 counters run at a few GHz.
	 */
	uint64_t cycles_per_milli = 1000000;

	if (clock == SPAN_CLOCK_COUNTER) {
#if defined(__x86_64__)
		cycles_per_milli = 2500000;
#else
		__asm__("mrs %0, cntfrq_el0" : "=r"(cycles_per_milli));
		cycles_per_milli /= 1000;
#endif
	}
	spanbpf_runtime.trap_cycles_min = cycles_per_milli / 10000 + 1;
	spanbpf_runtime.trap_cycles_max = cycles_per_milli / 50;
	spanbpf_runtime.clock = clock;
	spanbpf_runtime.cycles_per_milli = cycles_per_milli;
}
