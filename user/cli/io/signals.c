/* SPDX-License-Identifier: MIT */
#include "cli/io/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

int signals_open(struct signals *signals, struct error *error)
{
	struct sigaction hangup;
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGINT);
	sigaddset(&wanted, SIGTERM);
	sigaddset(&wanted, SIGQUIT);
	sigaddset(&wanted, SIGCHLD);
	sigaddset(&wanted, SIGWINCH);
	sigaddset(&wanted, SIGPIPE);
	/* Under nohup, a hangup must stay ignored. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&wanted, SIGHUP);
	sigprocmask(SIG_BLOCK, &wanted, &signals->old_mask);
	signals->descriptor = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals->descriptor < 0 ? error_from_errno(error, "watch for signals") : 0;
}

void signals_close(struct signals *signals)
{
	if (signals->descriptor >= 0)
		close(signals->descriptor);
}

int signals_next(struct signals *signals, bool *from_terminal)
{
	struct signalfd_siginfo information;

	if (read(signals->descriptor, &information, sizeof(information)) != sizeof(information))
		return 0;
	*from_terminal = information.ssi_code == SI_KERNEL && information.ssi_signo != SIGHUP;
	return (int)information.ssi_signo;
}

bool signal_means_stop(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP;
}

void signals_allow_stop(void)
{
	sigset_t stops;

	sigemptyset(&stops);
	for (int number = 1; number < SIGRTMIN; number++)
		if (signal_means_stop(number))
			sigaddset(&stops, number);
	sigprocmask(SIG_UNBLOCK, &stops, NULL);
}
