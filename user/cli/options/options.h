/* SPDX-License-Identifier: MIT */
/*
 * What a command is, and the values of its options. option_table.c says which option fills which
 * field, and option_parser.c fills them.
 */
#ifndef SPANBPF_CLI_OPTIONS_OPTIONS_H
#define SPANBPF_CLI_OPTIONS_OPTIONS_H

#include "agent/config/flags.h"
#include "collect/session/session.h"
#include "format/format.h"
#include "parse/moment.h"
#include "profile/regroup.h"
#include "profile/select.h"

enum {
	EXIT_USAGE = 2
};

enum command_bit {
	COMMAND_ATTACH = 1 << 0,
	COMMAND_RUN = 1 << 1,
	COMMAND_FORMAT = 1 << 2,
	COMMAND_LIST = 1 << 3,
	COMMAND_CALIBRATE = 1 << 4,
	COMMAND_DOCTOR = 1 << 5,
	COMMAND_DIFF = 1 << 6,
	COMMAND_TOP = 1 << 7,
	COMMAND_AGENT = 1 << 8,
	COMMAND_FETCH = 1 << 9,
};

#define COMMANDS_COLLECT (COMMAND_ATTACH | COMMAND_RUN)
#define COMMANDS_WATCH (COMMANDS_COLLECT | COMMAND_TOP)
#define COMMANDS_READ (COMMAND_FORMAT | COMMAND_DIFF)
#define COMMANDS_WRITE_PROFILES (COMMANDS_COLLECT | COMMANDS_READ | COMMAND_FETCH)

/* The strings point into argv. */
struct options {
	bool help;
	pid_t pid;
	int64_t duration_nanos, window_nanos; /* 0 if not given */
	struct session_options session;
	struct text_list inputs, symbol_directories;
	const char *output_path; /* NULL for standard output */
	const char *format_name;
	const char *normalize;
	bool keep_empty, keep_waits;
	struct grouping grouping;
	struct selection selection; /* its metric is also the one that the output shows */
	struct moment from, to;
	int64_t folded_unit_nanos;
	int statistic;
	double fail_above_percent; /* negative if not given */
	const char *config_path;
	bool check;
	struct flag_list flags; /* the options that override settings of agent or fetch */
	const char *target;
	int64_t last_nanos;
	char **operands; /* ends in NULL */
	size_t operand_count;
};

struct command {
	const char *name;
	enum command_bit bit;
	const char *summary;
	const char *usage;
	const char *description;
	const char *example;
	/* Prints any error, and returns the exit status. */
	int (*run)(const struct options *options);
};

#endif
