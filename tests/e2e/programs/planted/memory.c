/* SPDX-License-Identifier: MIT */
/* Causes in memory and on a disk. Their file is in the working directory. */
#include "planted.h"

#include <fcntl.h>
#include <sys/mman.h>

#define PAGE 4096L
#define MEBIBYTE (1L << 20)
#define FILE_BYTES (64 * MEBIBYTE)

static int file;
static volatile char *mapped;

static char *map(long bytes, int flags, int descriptor)
{
	char *memory = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);

	if (memory == MAP_FAILED)
		abort();
	return memory;
}

static void write_and_sync(long mebibytes)
{
	static char block[MEBIBYTE] = { 1 };

	for (long done = 0; done < mebibytes; done++)
		if (pwrite(file, block, sizeof(block), done * MEBIBYTE) < 0)
			abort();
	fdatasync(file);
}

static void make_file(long mebibytes)
{
	file = open("planted.data", O_RDWR | O_CREAT | O_TRUNC, 0600);
	if (file < 0 || unlink("planted.data"))
		abort();
	write_and_sync(mebibytes);
	posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
}

UNMARKED void touch_pages(volatile char *memory, long bytes)
{
	for (long offset = 0; offset < bytes; offset += PAGE)
		memory[offset] = 1;
}

static void grow_rarely(void)
{
	static long used;

	if (!is_rare())
		return;
	touch_pages(mapped + __atomic_fetch_add(&used, size * MEBIBYTE, __ATOMIC_RELAXED),
		    size * MEBIBYTE);
}

/* The number is in mebibytes. */
static void fresh_pages(long unused)
{
	(void)unused;
	mapped = map(32 * (size + 1) * MEBIBYTE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	madvise((void *)mapped, 32 * (size + 1) * MEBIBYTE, MADV_NOHUGEPAGE);
	serve(grow_rarely);
}

static void read_cold_rarely(void)
{
	static long page;

	for (long left = is_rare() ? 16 * size : 0; left; left--)
		(void)mapped[__atomic_fetch_add(&page, 1, __ATOMIC_RELAXED) * PAGE % FILE_BYTES];
}

/* The number is in sixteens of pages. */
static void cold_file(long unused)
{
	(void)unused;
	make_file(FILE_BYTES / MEBIBYTE);
	mapped = map(FILE_BYTES, MAP_SHARED, file);
	madvise((void *)mapped, FILE_BYTES, MADV_RANDOM);
	serve(read_cold_rarely);
}

static void sync_rarely(void)
{
	for (long left = is_rare() ? 4 * size : 0; left; left--)
		if (pwrite(file, "x", 1, 0) < 0 || fdatasync(file))
			abort();
}

/* The number is in fours of writes. */
static void slow_disk(long unused)
{
	(void)unused;
	make_file(1);
	serve(sync_rarely);
}

static void read_hole_rarely(void)
{
	static char block[MEBIBYTE];
	static long offset;

	for (long left = is_rare() ? size : 0; left; left--)
		if (pread(file, block, sizeof(block),
			  __atomic_fetch_add(&offset, MEBIBYTE, __ATOMIC_RELAXED)) < 0)
			abort();
}

/* Fills the page cache, which a memory limit makes the reader free again. The number is in
 * mebibytes. */
static void page_cache(long unused)
{
	(void)unused;
	make_file(0);
	if (ftruncate(file, 32 * size * MEBIBYTE))
		abort();
	serve(read_hole_rarely);
}

static void *remap(void *unused)
{
	long bytes = 16 * size * MEBIBYTE;
	char *memory = size ? map(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1) : NULL;

	madvise(memory, bytes, MADV_NOHUGEPAGE);
	touch_pages(memory, bytes);
	for (report_own_id(); size; rest(REST_MILLIS)) {
		SPANBPF_SPAN("protect");
		for (int round = 0; round < 8; round++)
			mprotect(memory, bytes, round % 2 ? PROT_READ | PROT_WRITE : PROT_READ);
	}
	return unused;
}

static void map_a_page(void)
{
	munmap(map(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1), PAGE);
}

/* The number is in sixteens of mebibytes. */
static void mmap_lock(long unused)
{
	(void)unused;
	start_thread(remap, NULL);
	serve(map_a_page);
}

const struct scenario memory_scenarios[] = {
	{ "fresh_pages", fresh_pages }, { "cold_file", cold_file }, { "slow_disk", slow_disk },
	{ "page_cache", page_cache },	{ "mmap_lock", mmap_lock }, { NULL, NULL },
};
