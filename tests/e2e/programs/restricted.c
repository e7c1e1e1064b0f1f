/* SPDX-License-Identifier: MIT */
/* restricted no_memfd|no_stubs COMMAND...: runs the command under a policy that forbids that. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <spanbpf/leases.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

int main(int argc, char **argv)
{
	struct sock_filter no_memfd[] = {
		LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1), REFUSE, ALLOW
	};
	/* A filter cannot see the file, so the stubs are known by their size. */
	struct sock_filter no_stubs[] = {
		LOAD(nr),      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 5),
		LOAD(args[1]), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, STUB_OFFSET(LEASES, 0), 0, 3),
		LOAD(args[2]), BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
		REFUSE,	       ALLOW
	};
	struct sock_fprog program = { sizeof(no_stubs) / sizeof(*no_stubs), no_stubs };

	if (argc < 3)
		return 64;
	if (strcmp(argv[1], "no_memfd") == 0)
		program = (struct sock_fprog){ sizeof(no_memfd) / sizeof(*no_memfd), no_memfd };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
		execv(argv[2], argv + 2);
	return 1;
}
