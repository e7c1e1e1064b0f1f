/* SPDX-License-Identifier: MIT */
/*
 * Makes code at a fixed address, as a JIT compiler would, and runs it. It first copies its standard
 * input to its perf map, and gives that file to the user whose id is its argument, if it has one.
 */
#include "busy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ADDRESS ((void *)0x70000000)

#if defined(__x86_64__)
static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xcf, 0x75, 0xfc, 0x5d, 0xc3 };
#else
static const unsigned int code[] = { 0xa9bf7bfd, 0x910003fd, 0x71000400,
				     0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#endif

int main(int argc, char **argv)
{
	char *page = mmap(ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	char path[32];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	if (page != ADDRESS || !map)
		return 1;
	for (int byte; (byte = getchar()) != EOF;)
		fputc(byte, map);
	fclose(map);
	if (argc > 1 && chown(path, (uid_t)strtol(argv[1], NULL, 10), 0) != 0)
		return 1;
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	/* A busy loader must get to read the map before the process, and its /tmp, have gone. */
	FOR_CYCLES(4 * BUSY_CLOCKS)
		((void (*)(int))page)(1000000);
	return 0;
}
