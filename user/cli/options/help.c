/* SPDX-License-Identifier: MIT */
#include "cli/options/help.h"

#include "cli/options/option_table.h"
#include "format/render/formats.h"

void help_print(const struct command *command)
{
	printf("Usage: spanbpf %s\n\n%s\n\nOptions:\n", command->usage, command->description);
	for (const struct option_info *info = option_table; info->name; info++) {
		char spelling[48];

		if (!(info->commands & command->bit))
			continue;
		snprintf(spelling, sizeof(spelling), "%c%c%c --%s%s%s", info->letter ? '-' : ' ',
			 info->letter ? info->letter : ' ', info->letter ? ',' : ' ', info->name,
			 option_needs_argument(info) ? " " : "",
			 info->argument ? info->argument : "");
		printf("  %-*s %s\n", command->bit == COMMAND_AGENT ? 32 : 29, spelling,
		       info->help);
	}
	if (command->bit & (COMMANDS_COLLECT | COMMAND_FORMAT | COMMAND_FETCH)) {
		puts("\nFormats:");
		for (size_t index = 0; index < format_count; index++)
			printf("  %-11s %-17s %s\n", formats[index].name,
			       formats[index].extensions[0], formats[index].description);
	}
	printf("\nExample:\n  %s\n", command->example);
}
