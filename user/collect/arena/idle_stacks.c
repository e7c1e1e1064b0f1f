/* SPDX-License-Identifier: MIT */
#include "collect/arena/idle_stacks.h"

#include "base/array.h"
#include "collect/arena/arena_calls.h"
#include "collect/arena/arena_names.h"

#include <spanbpf/frames.h>
#include <spanbpf/key.h>
#include <stdlib.h>

struct idle_stack {
	uint64_t state_changes;
	uint64_t fingerprint; /* of the frames that `innermost` was worked out from */
	uint32_t innermost;   /* a path; `thread_path` if the thread is active or in no span */
	uint32_t thread_path;
	uint32_t last_span; /* `innermost` when it was last worked out, or 0 if that was no span */
};

/* Returns the depth, or -1 if the memory is gone. */
static ssize_t read_frames(const struct process_handle *process, const struct arena_shard *shard,
			   struct spanbpf_frame frames[PATH_DEPTH_MAX])
{
	uint64_t top, bytes;

	if (!shard->top_address || shard->mixes_fibers)
		return 0;
	if (process_read(process, shard->top_address, &top, sizeof(top)) != sizeof(top))
		return -1;
	bytes = top - shard->frames_address;
	if (bytes == 0 || bytes > PATH_DEPTH_MAX * sizeof(*frames))
		return 0;
	if (process_read(process, shard->frames_address, frames, bytes) != (ssize_t)bytes)
		return -1;
	return (ssize_t)frames_drop_dead(frames, bytes / sizeof(*frames));
}

static void read_site(const struct process_handle *process, const struct spanbpf_site *site,
		      struct copied_name *copy)
{
	ssize_t length =
		site->flags & ~SITE_KIND_MASK
			? 0
			: process_read(process, (uintptr_t)site->file, copy->file, NAME_BYTES_MAX);

	if (length <= 0 || !memchr(copy->file, '\0', (size_t)length))
		return;
	copy->site = (struct source){ .file = copy->file, .line = site->line };
	copy->name.site = &copy->site;
}

/* Returns false if the frame is to be shown as [other]. */
static bool read_name(const struct process_handle *process, const struct spanbpf_frame *frame,
		      struct copied_name *copy)
{
	struct spanbpf_site site;
	ssize_t length = 0;

	if (site_function(frame->site)) {
		function_text(copy->text, site_function(frame->site));
		copy->name = (struct runtime_name){ copy->text, FUNCTION_TEXT_BYTES - 1,
						    NAME_FUNCTION, NULL };
		return true;
	}
	if (process_read(process, (uintptr_t)frame->site, &site, sizeof(site)) == sizeof(site))
		length =
			process_read(process, (uintptr_t)site.name, copy->text, NAME_BYTES_MAX + 1);
	if (length <= 0 || (site.flags & SITE_KIND_MASK) > NAME_LABEL)
		return false;
	copy->text[length] = '\0';
	copy->name = (struct runtime_name){ copy->text, name_kept_bytes(copy->text),
					    site.flags & SITE_KIND_MASK, NULL };
	read_site(process, &site, copy);
	return strcmp(copy->text, NAME_OTHER) != 0;
}

static int find_innermost(struct idle_stack *stack, const struct process_handle *process,
			  const struct arena_shard *shard, uint32_t thread_path,
			  const struct arena_snapshot *snapshot, struct error *error)
{
	struct spanbpf_frame frames[PATH_DEPTH_MAX];
	ssize_t depth = read_frames(process, shard, frames);
	uint64_t fingerprint = PATH_KEY_ROOT + thread_path;
	struct tree_position position = { thread_path, NULL };
	const struct runtime_name other = { NAME_OTHER, strlen(NAME_OTHER), NAME_SPAN, NULL };
	struct copied_name copy;
	int result = 0;

	for (ssize_t level = 0; level < depth; level++)
		fingerprint =
			path_key(fingerprint ^ frames[level].mark, (uintptr_t)frames[level].site);
	if (depth < 0 || fingerprint == stack->fingerprint)
		return 0;
	stack->fingerprint = fingerprint;
	for (ssize_t level = 0; result == 0 && level < depth; level++) {
		bool is_other =
			level + 1 == PATH_DEPTH_MAX || !read_name(process, &frames[level], &copy);

		result = accumulator_descend(snapshot->accumulator, &position,
					     is_other ? other : copy.name, &snapshot->namer, error);
		if (is_other)
			break;
	}
	words_drop(position.labels);
	stack->thread_path = thread_path;
	stack->innermost = result ? thread_path : position.path;
	stack->last_span = stack->innermost == thread_path ? 0 : stack->innermost;
	return result;
}

int idle_stacks_apply(struct idle_stacks *idle, const struct process_handle *process,
		      const struct arena_snapshot *snapshot, struct error *error)
{
	struct profile *window = accumulator_window(snapshot->accumulator);
	const struct capture *capture = snapshot->capture;
	double cycles_per_nano = snapshot->cycles_per_nano;
	enum arena_snapshot_kind kind = snapshot->kind;

	if (array_reserve(idle->stacks, idle->capacity, capture->shard_count, error))
		return -1;
	if (kind == ARENA_BASELINE)
		idle->timed_from_cycles = capture->now_cycles;
	for (size_t index = 0; index < capture->shard_count; index++) {
		const struct arena_shard *shard = &capture->shards[index];
		struct idle_stack *stack = &idle->stacks[index];
		bool has_changed = shard->state_changes != stack->state_changes;
		uint64_t until = has_changed && shard->activated_cycles < capture->now_cycles
					 ? shard->activated_cycles
					 : capture->now_cycles;
		struct call call = arena_calls_make(
			capture, cycles_per_nano, shard->tid, idle->timed_from_cycles,
			capture->now_cycles > idle->timed_from_cycles
				? capture->now_cycles - idle->timed_from_cycles
				: 0);

		for (uint32_t path = stack->innermost;
		     path != stack->thread_path && until > idle->timed_to_cycles;
		     path = window->paths[path].parent)
			window->paths[path].values[METRIC_TOTAL] +=
				(quantity)(until - idle->timed_to_cycles) / cycles_per_nano;
		if (has_changed)
			*stack = (struct idle_stack){ .state_changes = shard->state_changes,
						      .last_span = stack->last_span };
		if (!(shard->state_changes & 1) && kind != ARENA_LAST &&
		    find_innermost(stack, process, shard, capture->thread_paths[index], snapshot,
				   error))
			return -1;
		for (uint32_t path = stack->innermost;
		     kind != ARENA_BASELINE && path != stack->thread_path;
		     path = window->paths[path].parent)
			if (accumulator_note_open(snapshot->accumulator, path, &call,
						  kind == ARENA_LAST, error))
				return -1;
	}
	idle->timed_to_cycles = capture->now_cycles;
	return 0;
}

uint32_t idle_stacks_path(const struct idle_stacks *idle, size_t shard)
{
	return shard < idle->capacity ? idle->stacks[shard].last_span : 0;
}

void idle_stacks_release(struct idle_stacks *idle)
{
	free(idle->stacks);
	*idle = (struct idle_stacks){ 0 };
}
