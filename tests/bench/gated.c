/* SPDX-License-Identifier: MIT */
/* A program under test in CI. The argument makes one of its steps that many percent longer. */
#include <spanbpf.h>

#include <stdio.h>
#include <stdlib.h>

#define REQUESTS 100
#define STEP_LINES 100

static void format_lines(long lines)
{
	char line[64];

	while (lines-- > 0) {
		snprintf(line, sizeof(line), "%ld of %s", lines, "many");
		__asm__ __volatile__("" : : "r"(line) : "memory");
	}
}

int main(int argc, char **argv)
{
	long percent = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	for (int request = 0; request < REQUESTS; request++) {
		SPANBPF_SPAN("request");
		{
			SPANBPF_SPAN("parse");
			format_lines(STEP_LINES);
		}
		{
			SPANBPF_SPAN("query");
			format_lines(STEP_LINES * (100 + percent) / 100);
		}
		{
			SPANBPF_SPAN("reply");
			format_lines(STEP_LINES);
		}
	}
}
