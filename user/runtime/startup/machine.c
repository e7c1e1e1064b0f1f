/* SPDX-License-Identifier: MIT */
#include "runtime/startup/machine.h"

#include "runtime/state/process.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>

#define COUNTER_SOURCE "tsc "

static bool counter_looks_steady(void)
{
	unsigned int eax, ebx, ecx, edx;

	return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) && (edx & 1U << 8);
}
#else
#define COUNTER_SOURCE "arch_sys_counter "

static bool counter_looks_steady(void)
{
	return true;
}
#endif

static bool read_setting(const char *path, char *text, size_t size)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = file < 0 ? -1 : read(file, text, size - 1);

	if (file >= 0)
		close(file);
	text[length > 0 ? length : 0] = '\0';
	return length > 0;
}

/* The kernel takes a clock off this list when it finds it unstable. */
static bool counter_is_trusted(void)
{
	char sources[256] = " ";

	if (!read_setting("/sys/devices/system/clocksource/clocksource0/available_clocksource",
			  sources + 1, sizeof(sources) - 1))
		return counter_looks_steady();
	return strstr(sources, " " COUNTER_SOURCE) != NULL;
}

bool spanbpf_overcommit_is_strict(void)
{
	char mode[4];

	return read_setting("/proc/sys/vm/overcommit_memory", mode, sizeof(mode)) && mode[0] == '2';
}

static bool is_set_to(const char *variable, const char *value)
{
	const char *text = secure_getenv(variable);

	return text && strcmp(text, value) == 0;
}

enum opening spanbpf_choose_opening(void)
{
	struct rlimit data;

	if (is_set_to("SPANBPF_MEMORY", "whole"))
		return OPEN_WHOLE;
	/* These charge the program for private memory that it could write, touched or not. */
	if (is_set_to("SPANBPF_MEMORY", "growing") || spanbpf_runtime.strict_overcommit ||
	    getrlimit(RLIMIT_DATA, &data) != 0 || data.rlim_cur != RLIM_INFINITY)
		return OPEN_AS_NEEDED;
	return OPEN_WHOLE_IF_GUARDED;
}

enum children spanbpf_choose_children(void)
{
	if (is_set_to("SPANBPF_CHILDREN", "off"))
		return CHILDREN_OFF;
	return is_set_to("SPANBPF_CHILDREN", "apart") ? CHILDREN_APART : CHILDREN_TOGETHER;
}

bool spanbpf_may_keep_descriptors(void)
{
	return !is_set_to("SPANBPF_DESCRIPTORS", "none");
}

/* BOLT refuses a program that so much as refers to __asan_init, so this asks for another name. */
extern void address_sanitizer(void) __asm__("__asan_get_current_fake_stack")
	__attribute__((weak, visibility("default")));

bool spanbpf_has_address_sanitizer(void)
{
	return address_sanitizer != NULL;
}

enum span_clock spanbpf_choose_clock(void)
{
	if (is_set_to("SPANBPF_CLOCK", "monotonic"))
		return SPAN_CLOCK_MONOTONIC;
	if (is_set_to("SPANBPF_CLOCK", "counter"))
		return SPAN_CLOCK_COUNTER;
	return counter_is_trusted() ? SPAN_CLOCK_COUNTER : SPAN_CLOCK_MONOTONIC;
}
