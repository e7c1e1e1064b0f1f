/* SPDX-License-Identifier: MIT */
/* The fast path of dynamic spans and labels, for the short names that nearly all of them have. */
#ifndef SPANBPF_RUNTIME_SPANS_SHORT_NAMES_H
#define SPANBPF_RUNTIME_SPANS_SHORT_NAMES_H

#include "runtime/memory/stack.h"
#include "runtime/spans/fast_path.h"

/* With its key. */
#define SHORT_NAME_BYTES 96U
#define WORD_BYTES 8U

typedef uint64_t __attribute__((may_alias)) text_word;

/* Returns ZERO_MASK_BITS bits for each byte of the word, one of which is set if that byte is 0. */
#ifdef __SSE2__
#include <emmintrin.h>
#define ZERO_MASK_BITS 1U
ALWAYS_INLINE uint64_t zero_mask(uint64_t word)
{
	__m128i bytes = _mm_cvtsi64_si128((long long)word);

	return (uint8_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128()));
}
#else
#define ZERO_MASK_BITS 8U
ALWAYS_INLINE uint64_t zero_mask(uint64_t word)
{
	const uint64_t low_bits = 0x7f7f7f7f7f7f7f7fULL;

	return ~(((word & low_bits) + low_bits) | word | low_bits);
}
#endif

/*
 * Copies a word at a time. Returns the copy of the NUL, or else a place at `end` or beyond. An
 * aligned word never reaches into another page. Up to a word after that place is overwritten.
 */
READS_WHOLE_WORDS char *copy_short(char *into, const char *end, const char *text)
{
	size_t skipped = (uintptr_t)text % WORD_BYTES;
	const text_word *next = (const text_word *)(text - skipped);
	/* The bytes that are shifted in are not 0. */
	uint64_t word = ~(~*next >> 8 * skipped), zeros = zero_mask(word);

	memcpy(into, &word, sizeof(word));
	if (!zeros) {
		into -= skipped;
		do {
			into += WORD_BYTES;
			word = *++next;
			memcpy(into, &word, sizeof(word));
			zeros = zero_mask(word);
		} while (unlikely(!zeros) && into < end);
		if (unlikely(!zeros))
			return into;
	}
	return into + (unsigned int)__builtin_ctzll(zeros) / ZERO_MASK_BITS;
}

/* Returns the length of the new site's name, or at least SHORT_NAME_BYTES if it made none. */
ALWAYS_INLINE size_t make_site(struct thread *thread, struct spanbpf_site *site,
			       struct dynamic_name name)
{
	char *text = (char *)(site + 1), *next = text, *end = text + SHORT_NAME_BYTES;
	size_t length;

	if (unlikely(end + 2UL * WORD_BYTES > thread->text + sizeof(thread->text)))
		return SHORT_NAME_BYTES;
	if (name.key) {
		next = copy_short(next, end, name.key);
		if (unlikely(next - text > LABEL_KEY_BYTES_MAX))
			return SHORT_NAME_BYTES;
		*next++ = LABEL_SEPARATOR;
	}
	length = (size_t)(copy_short(next, end, name.text) - text);
	site->name_hash = 0;
	site->name = text;
	site->line = (uint32_t)(sizeof(*site) + length + WORD_BYTES) & ~(WORD_BYTES - 1);
	site->flags = SITE_DYNAMIC | (name.key ? NAME_LABEL : NAME_SPAN);
	return length;
}

/* These return false if they have opened no span. `below` is just under the stack frame of its
 * scope. */
bool spanbpf_try_name_while_active(const char *key, const char *text, uintptr_t mark,
				   uintptr_t below);

ALWAYS_INLINE bool try_name_while_idle(struct dynamic_name name, uintptr_t mark)
{
	top_pointer top = fast_top_pointer();
	struct spanbpf_frame *frame;
	struct spanbpf_site *site;
	struct thread *thread;
	bool is_short;

	if (unlikely(!can_reach(top)))
		return false;
	frame = *top;
	thread = thread_of(frame);
	if (unlikely(!gate_is_open(frame)) || unlikely(thread->busy_mark))
		return false;
	set_busy(thread, mark);
	site = (struct spanbpf_site *)first_free_text(thread, frame);
	is_short = make_site(thread, site, name) < SHORT_NAME_BYTES;
	if (likely(is_short)) {
		*top = frame + 1;
		SIGNAL_FENCE();
		frame->site = site;
		frame->mark = mark;
	}
	set_busy(thread, 0);
	return is_short;
}

#endif
