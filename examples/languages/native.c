/* SPDX-License-Identifier: MIT */
/* A C library with spans of its own, which the Python and Rust examples call. */
#include <spanbpf.h>

unsigned long checksum(const char *text);

unsigned long checksum(const char *text)
{
	unsigned long sum = 0;

	SPANBPF_FUNC();
	while (*text)
		sum = 31 * sum + (unsigned char)*text++;
	return sum;
}
