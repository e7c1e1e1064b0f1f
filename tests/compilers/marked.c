/* SPDX-License-Identifier: MIT */
/* Every macro, in code that is C and C++ at once, and has its declarations first. */
#include <spanbpf.h>

int scopes(int number, const char *name);
int statements(struct spanbpf_fiber *fiber, uint64_t id);
int opaque(int number);

int scopes(int number, const char *name)
{
	SPANBPF_FUNC();
	SPANBPF_LABEL("key", name);
	SPANBPF_ENTER(guard, "entered");
	int result = opaque(number);

	SPANBPF_LEAVE(guard);
	while (result < number) {
		SPANBPF_SPAN("turn");
		SPANBPF_SPAN_DYNAMIC(name);
		SPANBPF_WAIT("wait");
		int step = opaque(result);

		if (step == 0)
			return number;
		result += step;
	}
	return result;
}

int statements(struct spanbpf_fiber *fiber, uint64_t id)
{
	uint64_t start = SPANBPF_NOW();

	SPANBPF_RESUME(fiber);
	if (id)
		SPANBPF_ID(id);
	else
		SPANBPF_RECORD("queued", start);
	SPANBPF_SUSPEND(fiber);
	return opaque(0);
}
