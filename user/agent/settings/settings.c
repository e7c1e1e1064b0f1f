/* SPDX-License-Identifier: MIT */
#include "agent/settings/settings.h"

#include <stdlib.h>
#include <string.h>

struct settings *settings_new(struct error *error)
{
	struct settings *settings = calloc(1, sizeof(*settings));

	if (settings)
		settings->references = 1;
	else
		(void)error_no_memory(error);
	return settings;
}

struct settings *settings_hold(struct settings *settings)
{
	/* Relaxed: the caller's own reference keeps the settings alive. */
	if (settings)
		__atomic_add_fetch(&settings->references, 1, __ATOMIC_RELAXED);
	return settings;
}

void settings_drop(struct settings *settings)
{
	/*
	 * Acquire and release: the thread that frees them comes after every other thread's reads.
	 */
	if (!settings || __atomic_sub_fetch(&settings->references, 1, __ATOMIC_ACQ_REL))
		return;
	while (settings->block_count)
		free(settings->blocks[--settings->block_count]);
	free(settings->blocks);
	free(settings);
}

void *settings_adopt(struct settings *settings, void *block, struct error *error)
{
	if (!block || array_reserve(settings->blocks, settings->block_capacity,
				    settings->block_count + 1, error)) {
		(void)error_no_memory(error);
		free(block);
		return NULL;
	}
	settings->blocks[settings->block_count++] = block;
	return block;
}

void *settings_allocate(struct settings *settings, size_t count, size_t size, struct error *error)
{
	return settings_adopt(settings, calloc(count ? count : 1, size), error);
}

bool settings_same_text(const char *first, const char *second)
{
	return first && second ? strcmp(first, second) == 0 : first == second;
}

const struct target_settings *settings_find_target(const struct settings *settings,
						   const char *name)
{
	for (size_t index = 0; index < settings->targets.count; index++)
		if (settings_same_text(settings->targets.items[index].name, name))
			return &settings->targets.items[index];
	return NULL;
}

bool trigger_is_for(const struct trigger_settings *trigger, const struct target_settings *target)
{
	return !trigger->target || strcmp(trigger->target, target->name) == 0;
}
