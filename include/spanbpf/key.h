/* SPDX-License-Identifier: MIT */
/*
 * A path key is a hash of the names along a path. The runtime, the BPF programs and the loader all
 * work out keys with these functions, so changing one needs a new ARENA_VERSION.
 */
#ifndef SPANBPF_KEY_H
#define SPANBPF_KEY_H

#ifndef __bpf__
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#endif

#define PATH_KEY_ROOT 0x9e3779b97f4a7c15ULL
#define PATH_DEPTH_MAX 512 /* a thread's open spans; the last is always NAME_OTHER */
#define NAME_BYTES_MAX 255
#define NAME_OTHER "[other]"

/* spanbpf.h uses the first three values too. Names of different kinds are different names. */
enum name_kind {
	NAME_SPAN,
	NAME_WAIT,
	NAME_RECORD,
	NAME_LABEL,	/* a key, LABEL_SEPARATOR, and a value */
	NAME_FUNCTION,	/* of -finstrument-functions: its address, as "0x" and 16 digits */
	NAME_LABEL_KEY, /* only counts that key's values */
	NAME_FILE,	/* the source file of some sites */
	NAME_STACK,	/* of sampled allocations: uint64_t addresses, from the innermost */
	NAME_KINDS
};

#define NAME_STACK_FRAMES_MAX 128
#define NAME_STACK_CUT 1 /* as the last address: the outermost frames are missing */

#define SITE_KIND_MASK 0xffU
#define LABEL_SEPARATOR '\xff' /* never in UTF-8 */
#define LABEL_KEY_BYTES_MAX 63
#define LABEL_VALUES_MAX 256 /* for each key */

/* A bijection, so that no step of a chain loses information. */
static inline uint64_t key_mix(uint64_t value)
{
	value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93ULL;
	value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93ULL;
	return value ^ (value >> 32);
}

/* Never 0, which marks a node that is not ready. */
static inline uint64_t path_key(uint64_t parent_key, uint64_t name_hash)
{
	return key_mix(key_mix(parent_key) + name_hash) | 1ULL << 63;
}

/* A span that a parent process opened has a node and a key of its own, with this for a hash. */
static inline uint64_t inherited_hash(uint64_t name_hash)
{
	return name_hash ^ 0x5555555555555555ULL;
}

#ifndef __bpf__

/* The top bit is set, so 0 ("not worked out yet") and other small values match no name. */
static inline uint64_t name_hash(const char *text, size_t length)
{
	uint64_t hash = PATH_KEY_ROOT + length;
	uint64_t word = 0;

	for (; length >= sizeof(word); text += sizeof(word), length -= sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		hash = key_mix(hash ^ word);
	}
	for (word = 0; length > 0; length--)
		word = word << 8 | (unsigned char)text[length - 1];
	return key_mix(hash ^ word) | 1ULL << 63;
}

#define FUNCTION_TEXT_BYTES 19

/* Cheap enough for each call. The low bits, on which the tree of children branches, vary most. */
static inline uint64_t function_hash(uint64_t address)
{
	return (address >> 4 | (address & 15) << 56) | 1ULL << 63;
}

static inline void function_text(char text[FUNCTION_TEXT_BYTES], uint64_t address)
{
	memcpy(text, "0x", 2);
	for (int digit = FUNCTION_TEXT_BYTES - 2; digit >= 2; digit--, address >>= 4)
		text[digit] = "0123456789abcdef"[address & 15];
	text[FUNCTION_TEXT_BYTES - 1] = '\0';
}

static inline uint64_t function_of_text(const char *text, size_t length)
{
	uint64_t address = 0;

	for (size_t digit = 2; digit < length; digit++)
		address = address << 4 |
			  (((unsigned int)text[digit] & 15) + (text[digit] > '9' ? 9 : 0));
	return address;
}

static inline uint64_t name_hash_of_kind(const char *text, size_t length, enum name_kind kind)
{
	if (kind == NAME_FUNCTION)
		return function_hash(function_of_text(text, length));
	return kind == NAME_SPAN ? name_hash(text, length)
				 : path_key(name_hash(text, length), kind);
}

/* How much of a name is kept: at most NAME_BYTES_MAX, cut between UTF-8 characters. */
static inline size_t name_kept_bytes(const char *text)
{
	size_t length = strnlen(text, NAME_BYTES_MAX + 1);

	if (length <= NAME_BYTES_MAX)
		return length;
	length = NAME_BYTES_MAX;
	while (length > NAME_BYTES_MAX - 3 && ((unsigned char)text[length] & 0xc0) == 0x80)
		length--;
	return length;
}

#endif
#endif
