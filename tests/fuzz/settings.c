/* SPDX-License-Identifier: MIT */
/* The input is the agent's settings, a preset, and also the value of each kind of option. */
#include "agent/config/config.h"
#include "base/array.h"
#include "collect/session/session.h"
#include "fuzz.h"
#include "parse/moment.h"
#include "parse/name_template.h"
#include "parse/preset.h"

#include <stdio.h>
#include <string.h>

static char input_path[32];

/* Takes the place of fopen. Settings name files of secrets, and a fuzzer must not open just any. */
FILE *open_only_input(const char *path, const char *mode) __asm__("__wrap_fopen");
FILE *open_any(const char *path, const char *mode) __asm__("__real_fopen");

FILE *open_only_input(const char *path, const char *mode)
{
	return open_any(strcmp(path, input_path) == 0 || mode[0] != 'r' ? path : "/dev/null", mode);
}

static void parse_as_values(const char *text)
{
	static value_parser *const parsers[] = { parse_timing, parse_pid,    parse_time,
						 parse_period, parse_moment, parse_depth,
						 parse_size,   parse_count,  parse_percent,
						 parse_hertz,  parse_metric, parse_statistic };
	struct slow_rule_list rules = { 0 };
	struct text_list labels = { 0 };
	struct probe_choice probes = { 0 };
	struct moment largest_value;
	struct error error;

	for (size_t index = 0; index < ARRAY_LENGTH(parsers); index++)
		parsers[index](text, &largest_value, &error);
	parse_slow(text, &rules, &error);
	parse_label(text, &labels, &error);
	parse_usdt(text, &probes, &error);
	parse_func(text, &probes, &error);
	if (parse_as(text, &probes, &error) == 0)
		free(name_template_fill(text, &(struct made_name){ 0 }));
	parse_preset(input_path, &probes, &error);
	probe_choice_release(&probes);
	slow_rule_list_release(&rules);
	free(labels.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	int file = file_holding(data, size);
	struct config config = { 0 };
	struct error error;

	if (!text)
		abort();
	snprintf(input_path, sizeof(input_path), "/proc/self/fd/%d", file);
	parse_as_values(text);
	config_load(&config, input_path, &(struct flag_list){ 0 }, NULL, &error);
	config_release(&config);
	close(file);
	free(text);
	return 0;
}
