/* SPDX-License-Identifier: MIT */
#include "collect/kernel/machine.h"

#include "base/array.h"
#include "collect/kernel/uprobes.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LOCKDOWN \
	"the kernel is in lockdown, where BPF may not read its memory; boot with lockdown=integrity in place of confidentiality"

#define CAPABILITIES "CAP_BPF and CAP_PERFMON"

static const char *first_line(const char *path, char *line, int size)
{
	FILE *file = fopen(path, "re");

	if (!file || !fgets(line, size, file))
		line[0] = '\0';
	if (file)
		fclose(file);
	return line;
}

static int check_kernel(struct error *finding)
{
	struct utsname system;
	long major, minor;
	char *rest;

	if (uname(&system) != 0)
		return error_from_errno(finding, "ask for the kernel's version");
	major = strtol(system.release, &rest, 10);
	minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
	/*
	 * An old version is only a warning, since vendors backport BPF. The trial attach decides.
	 */
	error_format(finding, "Linux %s, %s%s", system.release, system.machine,
		     major * 1000 + minor < 6001 ? "; older than 6.1, which spanbpf is made for"
						 : "");
	return 0;
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

static int try_program(bool reads_kernel)
{
	int program = uprobes_load_trial(reads_kernel, 0);

	return program < 0 ? errno : close(program);
}

/* Returns the first of the capabilities that stand in for CAP_SYS_ADMIN which is missing, or NULL.
 */
static const char *missing_capability(void)
{
	if (has_capability(CAP_SYS_ADMIN))
		return NULL;
	if (!has_capability(CAP_BPF))
		return "CAP_BPF";
	return has_capability(CAP_PERFMON) ? NULL : "CAP_PERFMON";
}

bool machine_may_open_others(void)
{
	return has_capability(CAP_SYS_PTRACE) &&
	       (has_capability(CAP_SYS_ADMIN) || has_capability(CAP_CHECKPOINT_RESTORE)) &&
	       (has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE));
}

bool machine_may_write_to_own(void)
{
	char scope[4];

	first_line("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof(scope));
	return scope[0] <= '0' || (scope[0] < '3' && has_capability(CAP_SYS_PTRACE));
}

static int check_rights(struct error *finding)
{
	const char *missing = missing_capability();
	char map[128];

	if (missing && geteuid() != 0)
		return error_set(
			finding,
			"no permission to use BPF and uprobes, for lack of %s; run as root, with sudo, or with " CAPABILITIES,
			missing);
	if (missing)
		return error_set(
			finding,
			"no permission to use BPF and uprobes: root lacks %s here; run on the host, or give the container " CAPABILITIES,
			missing);
	if (first_line("/proc/self/uid_map", map, sizeof(map))[0] && !strstr(map, "4294967295"))
		return error_set(
			finding,
			"no permission to use BPF and uprobes inside a user namespace; run as root on the host");
	if (try_program(false) == EPERM)
		return error_set(
			finding,
			"no permission to use BPF, in spite of the capabilities; allow bpf and perf_event_open in the seccomp filter or security module");
	if (!has_capability(CAP_SYS_ADMIN) && !uprobes_have_multi_links())
		return error_set(
			finding,
			"no permission to open uprobes: this kernel has no multi-uprobe links, and the older kind needs CAP_SYS_ADMIN; add it, or run as root");
	if (!machine_may_open_others()) {
		error_format(
			finding,
			"only this user's processes can be profiled; for all, add CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH and CAP_CHECKPOINT_RESTORE");
		return 1;
	}
	error_format(finding, "may load BPF programs and open uprobes");
	return 0;
}

static bool is_locked_down(void)
{
	return try_program(true) == EINVAL && try_program(false) == 0;
}

static int check_lockdown(struct error *finding)
{
	bool is_locked = is_locked_down();

	error_format(finding, is_locked ? "only spans can be profiled: " LOCKDOWN
					: "none that keeps BPF out");
	return is_locked;
}

const char *machine_explain_refusal(int number, struct error *room)
{
	if (is_locked_down())
		return LOCKDOWN;
	error_format(room, "%s; SPANBPF_DEBUG=1 shows libbpf's log", strerror(number));
	return room->message;
}

static int check_btf(struct error *finding)
{
	char start[4];

	if (!first_line("/sys/kernel/btf/vmlinux", start, sizeof(start))[0])
		return error_set(
			finding,
			"the kernel has no BTF at /sys/kernel/btf/vmlinux; mount /sys, or boot a kernel with CONFIG_DEBUG_INFO_BTF=y");
	error_format(finding, "/sys/kernel/btf/vmlinux");
	return 0;
}

static int check_uprobes(struct error *finding)
{
	if (access("/sys/bus/event_source/devices/uprobe/format/ref_ctr_offset", F_OK) != 0)
		return error_set(
			finding,
			"the kernel has no uprobes with semaphores; boot one with CONFIG_UPROBE_EVENTS=y");
	error_format(finding, "with semaphores");
	return 0;
}

const struct machine_check machine_checks[] = {
	{ "kernel", check_kernel },   { "rights", check_rights },     { "BTF", check_btf },
	{ "uprobes", check_uprobes }, { "lockdown", check_lockdown },
};

const size_t machine_check_count = ARRAY_LENGTH(machine_checks);

int machine_is_ready(struct error *error)
{
	for (size_t index = 0; index < machine_check_count; index++)
		if (machine_checks[index].run(error) < 0)
			return -1;
	return 0;
}

void machine_quieten_libbpf(void)
{
	if (!getenv("SPANBPF_DEBUG"))
		libbpf_set_print(NULL);
}
