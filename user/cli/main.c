/* SPDX-License-Identifier: MIT */
#include "base/array.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/io/report.h"
#include "cli/options/help.h"
#include "cli/options/option_parser.h"
#include "code/helper/protocol.h"
#include "collect/patches/restorer.h"
#include "elf_helper/serve.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const struct command *const commands[] = {
	&attach_command, &run_command,	&top_command,  &agent_command,	   &fetch_command,
	&format_command, &diff_command, &list_command, &calibrate_command, &doctor_command,
};

static void print_overview(FILE *out)
{
	fputs("Usage: spanbpf COMMAND [OPTION]...\n\n"
	      "Exact call trees from code marked with SPANBPF_SPAN(\"name\").\n\nCommands:\n",
	      out);
	for (size_t index = 0; index < ARRAY_LENGTH(commands); index++)
		fprintf(out, "  %-10s %s\n", commands[index]->name, commands[index]->summary);
	fputs("\n`spanbpf COMMAND --help` has the options.\n\n"
	      "Example:\n  sudo spanbpf attach -p 4242 -d 10\n",
	      out);
}

static const struct command *nearest_command(const char *name)
{
	const struct command *nearest = commands[0];

	for (size_t index = 1; index < ARRAY_LENGTH(commands); index++)
		if (text_distance(name, commands[index]->name) < text_distance(name, nearest->name))
			nearest = commands[index];
	return nearest;
}

static int dispatch(int argc, char **argv)
{
	bool help = strcmp(argv[0], "help") == 0 || strcmp(argv[0], "--help") == 0 ||
		    strcmp(argv[0], "-h") == 0;
	const char *name = argv[help];
	const struct command *command;
	struct options options;
	struct error error;
	int status = 0;

	if (!name) {
		print_overview(stdout);
		return 0;
	}
	if (strcmp(name, "--version") == 0)
		return puts("spanbpf " SPANBPF_VERSION) < 0;
	command = nearest_command(name);
	if (strcmp(name, command->name) != 0 && text_distance(name, command->name) <= 2)
		return report_usage("there is no command '%s'; did you mean '%s'?", name,
				    command->name);
	if (strcmp(name, command->name) != 0)
		return report_usage("there is no command '%s'; see `spanbpf --help`", name);
	if (options_parse(&options, command, argc, argv, &error))
		status = report_usage("%s", error.message);
	else if (help || options.help)
		help_print(command);
	else
		status = command->run(&options);
	options_release(&options);
	return status;
}

/*
 * If a standard descriptor were closed, the next file opened would take its number, and receive the
 * data or the messages.
 */
static void fill_standard_descriptors(void)
{
	int descriptor;

	do
		descriptor = open("/dev/null", O_RDONLY);
	while (descriptor >= 0 && descriptor <= STDERR_FILENO);
	if (descriptor >= 0)
		close(descriptor);
}

static void do_nothing(int number)
{
	(void)number;
}

int main(int argc, char **argv)
{
	fill_standard_descriptors();
	if (argc == 2 && strcmp(argv[0], HELPER_NAME) == 0)
		elf_helper_serve(strtol(argv[1], NULL, 10));
	if (argc == 1 && strcmp(argv[0], RESTORER_NAME) == 0)
		restorer_serve();
	/*
	 * With a handler, a write past `ulimit -f` fails and the temporary file can be removed.
	 * SIG_IGN would do that too, but the command of `run` would inherit it.
	 */
	signal(SIGXFSZ, do_nothing);
	/* wcwidth needs a UTF-8 locale. Numbers are never localized. */
	if (!setlocale(LC_CTYPE, "C.UTF-8"))
		setlocale(LC_CTYPE, "");
	setvbuf(stderr, NULL, _IOLBF, 0);
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	return dispatch(argc - 1, argv + 1);
}
