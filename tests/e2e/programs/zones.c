/* SPDX-License-Identifier: MIT */
/* Marked with Tracy's C macros. */
#include <tracy/TracyC.h>

static TracyCZoneCtx begin_elsewhere(void)
{
	TracyCZoneN(zone, "handed over", 1);
	return zone;
}

static void step(int number)
{
	TracyCZone(whole, 1);
	TracyCZoneNC(odd, "odd", 0xff0000, number % 2);
	TracyCZoneValue(odd, number);
	TracyCZoneCtx handed = begin_elsewhere();
	TracyCMessageL("a message");
	TracyCZoneEnd(handed);
	TracyCZoneEnd(odd);
	TracyCPlot("number", number);
	TracyCZoneEnd(whole);
}

int main(void)
{
	TracyCSetThreadName("main");
	for (int number = 0; number < 10; number++) {
		step(number);
		TracyCFrameMark
	}
	return 0;
}
