/* SPDX-License-Identifier: MIT */
/* MongoDB's published example, linked with a runtime whose clock moves 10 ms a read. */
#include <spanbpf.h>
#include <stdbool.h>

uint64_t spanbpf_test_clock(bool advance);

uint64_t spanbpf_test_clock(bool advance)
{
	static uint64_t nanos;

	return nanos += advance ? 10000000 : 0;
}

static void do_x(void)
{
	SPANBPF_SPAN("doX");
}

static void do_y(void)
{
	SPANBPF_ENTER(first, "doY1");
	do_x();
	SPANBPF_LEAVE(first);
	SPANBPF_SPAN("doY2");
	do_x();
}

int main(void)
{
	for (int round = 0; round < 100; round++) {
		SPANBPF_ENTER(first, "doZ1");
		do_y();
		SPANBPF_LEAVE(first);
		SPANBPF_SPAN("doZ2");
		do_y();
	}
}
