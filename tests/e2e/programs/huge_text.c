/* SPDX-License-Identifier: MIT */
/* Puts an anonymous copy in place of its own code, before its checkpoint or after it. */
#include "subject.h"

#include <link.h>
#include <stdio.h>
#include <sys/mman.h>

static volatile long sink;

void burn(void);

__attribute__((noinline)) void burn(void)
{
	for (int turn = 0; turn < 1000; turn++)
		sink++;
}

static int replace_code(struct dl_phdr_info *object, size_t size, void *unused)
{
	uintptr_t page = (uintptr_t)getpagesize();

	(void)size;
	(void)unused;
	for (const ElfW(Phdr) *each = object->dlpi_phdr;
	     each < object->dlpi_phdr + object->dlpi_phnum; each++) {
		uintptr_t first = object->dlpi_addr + each->p_vaddr, start = first & -page;
		size_t bytes = (first + each->p_memsz - start + page - 1) & -page;
		void *copy;

		if (each->p_type != PT_LOAD || !(each->p_flags & PF_X))
			continue;
		copy = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			    0);
		if (copy == MAP_FAILED ||
		    mprotect(memcpy(copy, (void *)start, bytes), bytes, PROT_READ | PROT_EXEC) ||
		    mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) !=
			    (void *)start)
			abort();
	}
	return 1;
}

static void copy_and_work(long copies_first)
{
	if (!copies_first)
		checkpoint();
	dl_iterate_phdr(replace_code, NULL);
	if (copies_first)
		checkpoint();
	for (int call = 0; call < 50; call++) {
		SPANBPF_SPAN("work");
		burn();
	}
	dprintf(STDOUT_FILENO, "survived\n");
}

int main(int argc, char **argv)
{
	return run_scenario(
		(const struct scenario[]){ { "copies", copy_and_work }, { NULL, NULL } }, argc,
		argv);
}
