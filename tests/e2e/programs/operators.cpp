/* SPDX-License-Identifier: MIT */
/* Each kind of new and delete, and a new that throws. Also a plugin for a C program. */
#include <cstdint>
#include <new>
#include <spanbpf.h>

static void *volatile escaped;

template <typename Block> static Block *keep(Block *block)
{
	escaped = block;
	return block;
}

struct alignas(256) wide {
	char bytes[256];
};

extern "C" int allocate()
{
	volatile std::size_t too_many = PTRDIFF_MAX / 2;

	{
		SPANBPF_SPAN("freed");
		delete keep(new long);
		delete[] keep(new char[100]);
		delete keep(new (std::nothrow) long);
		delete keep(new wide);
	}
	try {
		keep(new char[too_many]);
		return 1;
	} catch (const std::bad_alloc &) {
		SPANBPF_SPAN("kept");
		keep(new wide[2]);
		keep(new char[40]);
	}
	return 0;
}

int main()
{
	return allocate();
}
