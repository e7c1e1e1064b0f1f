/* SPDX-License-Identifier: MIT */
/* Uses spanbpf_begin and spanbpf_end, rightly and wrongly. */
#include "subject.h"

static void nested(long count)
{
	while (count-- > 0) {
		char name[] = "outer";
		uint64_t token = spanbpf_begin(name);

		name[0] = 'X';
		mark("scoped");
		spanbpf_end(spanbpf_begin("inner"));
		spanbpf_end(token);
	}
}

static void *end_elsewhere(void *token)
{
	spanbpf_end(*(uint64_t *)token);
	return NULL;
}

/* Five wrong tokens a round, none of which may end a span. */
static void wrong(long rounds)
{
	while (rounds-- > 0) {
		uint64_t outer = spanbpf_begin("outer"), stale = spanbpf_begin("inner"), fresh;

		spanbpf_end(stale);
		spanbpf_end(stale);
		fresh = spanbpf_begin("inner");
		spanbpf_end(stale);
		spanbpf_end(0);
		spanbpf_end(UINT64_MAX);
		pthread_join(start_thread(end_elsewhere, &fresh), NULL);
		mark("deepest");
		spanbpf_end(fresh);
		spanbpf_end(outer);
	}
}

static void begun_while_idle(long unused)
{
	uint64_t token = spanbpf_begin("early");

	(void)unused;
	checkpoint();
	mark("inside");
	spanbpf_end(token);
	mark("after");
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "nested", nested },
		{ "wrong", wrong },
		{ "begun_while_idle", begun_while_idle },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
