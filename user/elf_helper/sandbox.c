/* SPDX-License-Identifier: MIT */
#include "elf_helper/sandbox.h"

#include "base/array.h"
#include "code/helper/protocol.h"
#include "elf_helper/files/file_requests.h"
#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534
#define STATM_DATA 5

/*
 * The limit is on top of what is mapped already, which under a sanitizer is terabytes. It leaves
 * out files that are mapped for reading, and the filter forbids the other mappings that escape it.
 */
static bool limit_memory(long memory_mib)
{
	char statm[160], *field = statm;
	struct rlimit limit;
	rlim_t wanted = 0;

	if (procfs_read(AT_FDCWD, "/proc/self/statm", statm, sizeof(statm)) <= 0 ||
	    getrlimit(RLIMIT_DATA, &limit) != 0)
		return false;
	for (int index = 0; index <= STATM_DATA; index++)
		wanted = strtoull(field, &field, 10);
	wanted = wanted * (rlim_t)getpagesize() + ((rlim_t)memory_mib << 20);
	limit.rlim_cur = limit.rlim_max = wanted < limit.rlim_cur ? wanted : limit.rlim_cur;
	return setrlimit(RLIMIT_DATA, &limit) == 0;
}

/* A write past the limit then fails, and raises no signal. */
static bool limit_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
		return false;
	limit.rlim_cur = limit.rlim_max =
		limit.rlim_cur < SCRATCH_BYTES_MAX ? limit.rlim_cur : SCRATCH_BYTES_MAX;
	return setrlimit(RLIMIT_FSIZE, &limit) == 0;
}

/*
 * Root in a container may lack the right to change its user. The filter then keeps it from the
 * files that root owns.
 */
static bool drop_rights(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (geteuid() == 0 &&
	    (setgroups(0, NULL) || setresgid(NOBODY, NOBODY, NOBODY) ||
	     setresuid(NOBODY, NOBODY, NOBODY)) &&
	    errno != EPERM && errno != EINVAL)
		return false;
	/* Not dumpable, so that other processes of the same user cannot take its descriptors. */
	return syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0;
}

/* libdw looks beside a file only if it can resolve the file's path, so no path is a link. */
static bool filter_paths(scmp_filter_ctx filter)
{
	return file_requests_prepare() &&
	       seccomp_rule_add(filter, SCMP_ACT_TRAP, SCMP_SYS(openat), 0) == 0 &&
	       seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(readlink), 0) == 0 &&
	       seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(readlinkat), 0) == 0;
}

/* Any other system call fails, which libelf and the C library take better than a signal. */
static bool filter_system_calls(void)
{
	static const int allowed[] = {
		SCMP_SYS(read),
		SCMP_SYS(pread64),
		SCMP_SYS(lseek),
		SCMP_SYS(fstat),
		SCMP_SYS(close),
		SCMP_SYS(recvmsg),
		SCMP_SYS(recvfrom),
		SCMP_SYS(write),
		SCMP_SYS(brk),
		SCMP_SYS(mremap),
		SCMP_SYS(munmap),
		SCMP_SYS(madvise),
		SCMP_SYS(futex),
		SCMP_SYS(sysinfo),
		SCMP_SYS(getrandom),
		SCMP_SYS(clock_gettime),
		SCMP_SYS(rt_sigreturn),
		SCMP_SYS(exit_group),
		SCMP_SYS(restart_syscall),
	};
	/*
	 * Level 1 loads the filter with prctl, because the agent's systemd unit forbids seccomp().
	 */
	scmp_filter_ctx filter =
		seccomp_api_set(1) == 0 ? seccomp_init(SCMP_ACT_ERRNO(EPERM)) : NULL;
	bool works = filter != NULL;

	for (size_t index = 0; works && index < ARRAY_LENGTH(allowed); index++)
		works = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[index], 0) == 0;
	/* The C library's fstat is newfstatat with an empty path. */
	works = works &&
		seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(newfstatat), 1,
				 SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH, 0)) == 0 &&
		seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
				 SCMP_A1(SCMP_CMP_EQ, F_DUPFD_CLOEXEC, 0)) == 0 &&
		seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
				 SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0)) == 0 &&
		seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
				 SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_SHARED | MAP_GROWSDOWN, 0)) == 0 &&
		filter_paths(filter) && seccomp_load(filter) == 0;
	seccomp_release(filter);
	return works;
}

bool sandbox_enter(long memory_mib)
{
	prctl(PR_SET_NAME, HELPER_NAME);
	/* A change of user clears the signal for the parent's death, so that is set afterwards. */
	return limit_memory(memory_mib) && limit_files() && drop_rights() &&
	       prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && filter_system_calls();
}
