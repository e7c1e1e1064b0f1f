/* SPDX-License-Identifier: MIT */
#include "runtime/memory/stack.h"

#include "runtime/state/compiler.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#define FIRST_READY_FRAMES 32U
/* A name of up to this length, with its key, is copied faster than libc can be called. */
#define SHORT_NAME_BYTES 48U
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

	thread->frames[last].gate = &spanbpf_shut_gate;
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

ALWAYS_INLINE char *first_free_text(struct thread *thread, struct spanbpf_frame *free_frame)
{
	for (struct spanbpf_frame *frame = free_frame - 1; frame > thread->frames; frame--)
		if (thread_owns(thread, frame->site))
			return (char *)frame->site + frame->site->line;
	return thread->text;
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

/* Returns the offset after the NUL, or more than SHORT_NAME_BYTES if the text does not fit. */
ALWAYS_INLINE size_t copy_short(char *into, size_t offset, const char *text)
{
	for (; offset < SHORT_NAME_BYTES; offset++)
		if (!(into[offset] = *text++))
			return offset + 1;
	return SHORT_NAME_BYTES + 1;
}

bool spanbpf_stack_push_idle_name(struct dynamic_name name, uintptr_t mark)
{
	top_pointer top = fast_top_pointer();
	struct spanbpf_frame *frame = likely(can_reach(top)) ? *top : spanbpf_no_frames;
	struct thread *thread = thread_of(frame);
	struct spanbpf_site *site;
	size_t bytes = SHORT_NAME_BYTES + 1;

	if (*frame->gate || frame->gate[SPANBPF_BELL_] || unlikely(thread->busy_mark))
		return false;
	/* A signal handler would copy its own name to the same place. */
	thread->busy_mark = mark;
	SIGNAL_FENCE();
	site = (struct spanbpf_site *)first_free_text(thread, frame);
	if (likely((char *)(site + 1) + SHORT_NAME_BYTES <= thread->text + sizeof(thread->text))) {
		char *text = (char *)(site + 1);

		bytes = name.key ? copy_short(text, 0, name.key) : 0;
		if (name.key && bytes <= SHORT_NAME_BYTES)
			text[bytes - 1] = LABEL_SEPARATOR;
		bytes = copy_short(text, bytes, name.text);
	}
	if (likely(bytes <= SHORT_NAME_BYTES)) {
		*site = (struct spanbpf_site){ .name = (char *)(site + 1),
					       .line = (uint32_t)(sizeof(*site) + bytes + 7) & ~7U,
					       .flags = SITE_DYNAMIC |
							(name.key ? NAME_LABEL : NAME_SPAN) };
		*top = frame + 1;
		SIGNAL_FENCE();
		frame->site = site;
		frame->mark = mark;
	}
	SIGNAL_FENCE();
	thread->busy_mark = 0;
	return bytes <= SHORT_NAME_BYTES;
}
