/* SPDX-License-Identifier: MIT */
#include "cli/top/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define ESCAPE_WAIT_MILLIS 25

static void send_capability(const char *name)
{
	const char *text = tigetstr(name);

	if (text && text != (char *)-1)
		putp(text);
}

/*
 * The body of the child process. It reads from a pipe whose other end the loader has. A byte means
 * that the loader has restored the terminal itself. End of file means that the loader died, and the
 * child must restore it.
 */
static _Noreturn void restore_if_loader_dies(int pipe_end, const struct termios *normal)
{
	struct termios full_screen, now;
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	/*
	 * Close the inherited descriptors, which would keep the probes attached after the loader.
	 */
	dup2(pipe_end, STDERR_FILENO);
	close_range(STDERR_FILENO + 1, ~0U, 0);
	tcgetattr(STDOUT_FILENO, &full_screen);
	if (read(STDERR_FILENO, &byte, 1) == 1)
		_exit(0);
	send_capability("sgr0");
	send_capability("rmkx");
	send_capability("cnorm");
	send_capability("rmcup");
	fflush(stdout);
	/* If a shell has already taken the terminal back and changed its modes, leave them. */
	if (tcgetattr(STDOUT_FILENO, &now) == 0 && now.c_lflag == full_screen.c_lflag &&
	    now.c_oflag == full_screen.c_oflag)
		tcsetattr(STDOUT_FILENO, TCSANOW, normal);
	_exit(0);
}

int terminal_open(struct terminal *terminal, struct error *error)
{
	const char *name = getenv("TERM");
	struct termios normal;
	int ends[2];

	*terminal = (struct terminal){ .keeper_pipe = -1 };
	if (tcgetattr(STDOUT_FILENO, &normal) != 0 || pipe2(ends, O_CLOEXEC) != 0)
		return error_from_errno(error, "set up the terminal");
	terminal->keeper_pipe = ends[1];
	terminal->screen = newterm(NULL, stdout, stdin);
	if (terminal->screen && tigetstr("cup")) {
		cbreak();
		noecho();
		curs_set(0);
		keypad(stdscr, TRUE);
		nodelay(stdscr, TRUE);
		set_escdelay(ESCAPE_WAIT_MILLIS);
		terminal->keeper = fork();
		if (terminal->keeper == 0)
			restore_if_loader_dies(ends[0], &normal);
		close(ends[0]);
		return 0;
	}
	close(ends[0]);
	terminal_close(terminal);
	return error_set(error, "cannot draw on a terminal of type '%s'; set TERM=xterm",
			 name ? name : "");
}

void terminal_close(struct terminal *terminal)
{
	if (terminal->screen) {
		endwin();
		delscreen(terminal->screen);
	}
	if (terminal->keeper > 0 && write(terminal->keeper_pipe, "", 1) == 1)
		waitpid(terminal->keeper, NULL, 0);
	close(terminal->keeper_pipe);
}

void terminal_resize(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
		resizeterm(size.ws_row, size.ws_col);
}
