/* SPDX-License-Identifier: MIT */
#include "code/patches/padding_switch.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* After this long, no CPU still holds an instruction that it fetched before the last write. */
#define FETCH_MICROS 1000

struct state {
	bool has_way;
	bool is_on[2], is_off[2];
};

static struct state state_of(struct program_memory memory, const struct padding_patch *patch)
{
	uint8_t bytes[PADDING_SEEN_BYTES];
	const uint8_t *entry = bytes + PADDING_BYTES + (patch->entry - patch->function);
	struct state state = { 0 };

	if (pread(memory.reading, bytes, sizeof(bytes), (off_t)(patch->function - PADDING_BYTES)) !=
	    sizeof(bytes))
		return state;
	state.has_way = memcmp(bytes, patch->way, PADDING_BYTES) == 0;
	for (size_t unit = 0; unit < 2; unit++, entry += PADDING_UNIT_BYTES) {
		state.is_on[unit] = memcmp(entry, patch->on[unit], PADDING_UNIT_BYTES) == 0;
		/* An entry that has never been patched has two like nops. */
		state.is_off[unit] = memcmp(entry, patch->off[unit], PADDING_UNIT_BYTES) == 0 ||
				     memcmp(entry, patch->off[0], PADDING_UNIT_BYTES) == 0;
	}
	return state;
}

static bool put(struct program_memory memory, uint64_t address, const uint8_t *bytes, size_t size)
{
	errno = ESRCH; /* for a write of nothing, to a program that has gone */
	return pwrite(memory.writing, bytes, size, (off_t)address) == (ssize_t)size;
}

static bool put_unit(struct program_memory memory, const struct padding_patch *patch, size_t unit,
		     bool on)
{
	return put(memory, patch->entry + unit * PADDING_UNIT_BYTES,
		   on ? patch->on[unit] : patch->off[unit], PADDING_UNIT_BYTES);
}

ssize_t padding_switch_on(struct program_memory memory, const struct padding_patch *patches,
			  size_t count)
{
	ssize_t switched = 0;

	for (const struct padding_patch *patch = patches; patch < patches + count; patch++) {
		struct state state = state_of(memory, patch);

		if (!state.is_off[0] || !(state.is_off[1] || state.is_on[1]))
			continue;
		if ((!state.has_way &&
		     !put(memory, patch->function - PADDING_BYTES, patch->way, PADDING_BYTES)) ||
		    !put_unit(memory, patch, 1, true))
			return -1;
	}
	usleep(FETCH_MICROS);
	for (const struct padding_patch *patch = patches; patch < patches + count; patch++) {
		struct state state = state_of(memory, patch);

		if (!state.has_way || !state.is_on[1])
			continue;
		if (state.is_off[0] && !put_unit(memory, patch, 0, true))
			return -1;
		switched += state.is_off[0] || state.is_on[0];
	}
	return switched;
}

bool padding_switch_off(struct program_memory memory, const struct padding_patch *patches,
			size_t count)
{
	bool has_changed = false;

	for (size_t unit = 0; unit < 2; unit++) {
		if (has_changed)
			usleep(FETCH_MICROS);
		for (const struct padding_patch *patch = patches; patch < patches + count;
		     patch++) {
			struct state state = state_of(memory, patch);

			if (state.has_way && state.is_on[unit] && !state.is_off[unit] &&
			    (!unit || state.is_off[0]))
				has_changed |= put_unit(memory, patch, unit, false);
		}
	}
	return has_changed;
}

bool padding_is_untouched(int memory, const struct padding_patch *patch)
{
	struct state state = state_of((struct program_memory){ memory, -1 }, patch);

	return !state.has_way && state.is_off[0] && state.is_off[1];
}
