/* SPDX-License-Identifier: MIT */
#include "runtime/memory/stack.h"

#include "runtime/state/compiler.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#define FIRST_READY_FRAMES 32U
#define ALL_FRAMES (PATH_DEPTH_MAX + 2U)

static struct spanbpf_site name_without_room = { .name = NAME_OTHER, .flags = SITE_NO_ROOM };
static struct spanbpf_site label_without_room = { .name = NAME_OTHER,
						  .flags = SITE_NO_ROOM | NAME_LABEL };

static const uint64_t *usual_gate(const struct thread *thread)
{
	uint64_t *gate = &spanbpf_process.identity
				  .counting_gates[thread->terms.word >> 8 * WORD_BYTE_VERSION &
						  (WORD_VERSIONS - 1)];

	if (!thread->active)
		return (const uint64_t *)&spanbpf_semaphores;
	if (!thread->counts || thread->terms.word != spanbpf_semaphores)
		return &spanbpf_shut_gate;
	STORE(*gate, SPANBPF_GATE_COUNTS_);
	return gate;
}

/* An inherited frame's gate is shut, so that the runtime sees its span end. */
void spanbpf_set_gates(struct thread *thread)
{
	uint32_t last = thread->ready_frames - 1;
	const uint64_t *gate = usual_gate(thread);

	/* The fast path pushes even the last frame for a moment, when a handler may test the next.
	 */
	thread->frames[last].gate = thread->frames[last + 1].gate = &spanbpf_shut_gate;
	SIGNAL_FENCE();
	for (uint32_t depth = last; depth-- > 0;)
		thread->frames[depth].gate =
			depth <= thread->identity.inherited_depth ? &spanbpf_shut_gate : gate;
}

/* Frames get their gates a few at a time, so a shallow thread touches one page. */
void spanbpf_stack_grow(struct thread *thread)
{
	static struct spanbpf_site unused_site = { .name = NAME_OTHER };
	uint32_t ready = thread->ready_frames;
	uint32_t wanted = ready ? 2 * ready : FIRST_READY_FRAMES;

	thread->ready_frames = wanted < PATH_DEPTH_MAX ? wanted : ALL_FRAMES;
	for (; ready < thread->ready_frames; ready++)
		thread->frames[ready].site = &unused_site;
	spanbpf_set_gates(thread);
}

bool spanbpf_stack_make_room(struct thread *thread)
{
	if (thread_top < thread->frames + thread->ready_frames - 1)
		return true;
	if (thread->ready_frames == ALL_FRAMES)
		return false;
	spanbpf_stack_grow(thread);
	return true;
}

/*
 * Returns the outermost frame whose scope is gone, or NULL. A scope is gone if its mark lies below
 * the caller's stack pointer, or is the mark of the span now being entered. An idle thread times
 * nothing, so its stack is searched only when it is full. Inside a fiber, only the fiber's own
 * frames are searched.
 */
struct spanbpf_frame *spanbpf_stack_first_dead(struct thread *thread,
					       const struct spanbpf_site *site, uintptr_t mark,
					       uintptr_t stack_pointer)
{
	if (!thread->active && thread_top < thread->frames + thread->ready_frames - 1)
		return NULL;
	for (struct spanbpf_frame *frame =
		     &thread->frames[thread->fiber_depth ? thread->fiber_depth : 1];
	     frame < thread_top; frame++)
		if (frame_is_scope(frame, site, mark) ||
		    stack_pointer - frame->mark < DEAD_STACK_BYTES)
			return frame;
	return NULL;
}

struct spanbpf_frame *spanbpf_stack_find(struct thread *thread, uintptr_t mark, uintptr_t function)
{
	for (struct spanbpf_frame *frame = thread_top - 1; frame > thread->frames; frame--)
		if (site_function(frame->site) == function && (function || frame->mark == mark))
			return frame;
	return NULL;
}

void spanbpf_stack_compact(struct thread *thread)
{
	struct spanbpf_frame *first = &thread->frames[1];

	thread_top = first + frames_drop_dead(first, (size_t)(thread_top - first));
	forget_popped_inheritance(thread);
}

/* Makes a site that lasts until its frame is popped. The site's `line` holds its size in bytes. */
struct spanbpf_site *spanbpf_stack_copy_name(struct thread *thread, struct dynamic_name name)
{
	size_t key_bytes = name.key ? strnlen(name.key, LABEL_KEY_BYTES_MAX) + 1 : 0;
	/* One byte past the limit is kept, so that the cut is made and counted as for any name. */
	size_t length = strnlen(name.text, NAME_BYTES_MAX + 1 - key_bytes);
	size_t bytes = (sizeof(struct spanbpf_site) + key_bytes + length + 8) & ~7UL;
	char *record = first_free_text(thread, thread_top);
	char *text = record + sizeof(struct spanbpf_site);
	struct spanbpf_site *site = (struct spanbpf_site *)record;

	if (bytes > (size_t)(thread->text + sizeof(thread->text) - record))
		return name.key ? &label_without_room : &name_without_room;
	if (name.key) {
		memcpy(text, name.key, key_bytes - 1);
		text[key_bytes - 1] = LABEL_SEPARATOR;
	}
	memcpy(text + key_bytes, name.text, length);
	text[key_bytes + length] = '\0';
	*site = (struct spanbpf_site){ .name = text,
				       .line = (uint32_t)bytes,
				       .flags =
					       SITE_DYNAMIC | (name.key ? NAME_LABEL : NAME_SPAN) };
	return site;
}
