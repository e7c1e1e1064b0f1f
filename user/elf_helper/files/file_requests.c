/* SPDX-License-Identifier: MIT */
#include "elf_helper/files/file_requests.h"

#include "code/helper/protocol.h"
#include "os/descriptor_passing.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#if defined(__x86_64__)
#define PATH_ARGUMENT(machine) (machine).gregs[REG_RSI]
#define RESULT(machine) (machine).gregs[REG_RAX]
#else
#define PATH_ARGUMENT(machine) (machine).regs[1]
#define RESULT(machine) (machine).regs[0]
#endif

static volatile sig_atomic_t may_ask, stand_in = -1;

/* Returns what the system call would. */
static int ask_for(const char *path)
{
	struct helper_header header = { ANSWER_NEEDS_FILE, strlen(path) };
	int file = -1;

	if (stand_in >= 0 && strstr(path, SPLIT_ENDING))
		return fcntl(stand_in, F_DUPFD_CLOEXEC, 0);
	if (header.bytes >= PATH_MAX)
		return -ENAMETOOLONG;
	if (write(STDIN_FILENO, &header, sizeof(header)) < 0 ||
	    write(STDIN_FILENO, path, header.bytes) < 0 ||
	    !receive_whole(STDIN_FILENO, &header, sizeof(header), &file))
		return -EIO;
	return file < 0 ? -ENOENT : file;
}

static void on_open(int signal, siginfo_t *information, void *context)
{
	ucontext_t *state = context;

	(void)signal, (void)information;
	RESULT(state->uc_mcontext) =
		may_ask ? ask_for((const char *)PATH_ARGUMENT(state->uc_mcontext)) : -EPERM;
}

/* The loader's thread may have had the signal blocked. */
bool file_requests_prepare(void)
{
	struct sigaction action = { .sa_sigaction = on_open, .sa_flags = SA_SIGINFO };

	sigaddset(&action.sa_mask, SIGSYS);
	return sigaction(SIGSYS, &action, NULL) == 0 &&
	       sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL) == 0;
}

void file_requests_stand_in(int descriptor)
{
	stand_in = descriptor;
}

void file_requests_allow(bool are_allowed)
{
	may_ask = are_allowed;
}
