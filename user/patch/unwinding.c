/* SPDX-License-Identifier: MIT */
/*
 * A signal may find a thread in a thunk, and its handler may then take a backtrace, throw, or
 * cancel the thread. A thunk is in no file, so it has no unwind table. Registering one with libgcc
 * would put a lock into every exception. But libgcc asks _dl_find_object for each frame's table, so
 * this library answers for the thunks. Its table says that a thunk was called from the place in the
 * function that it stands for, and the function's own table does the rest.
 */
#include "patch/modules.h"

#include <dlfcn.h>

#if defined(__x86_64__) && defined(DLFO_EH_SEGMENT_TYPE)

#define ENCODING_ADDRESS 0x00
#define ENCODING_OMITTED 0xff
#define COLUMN_STACK_POINTER 7
#define COLUMN_RETURN_ADDRESS 16
#define CFA_DEF_CFA 0x0c
#define CFA_VAL_EXPRESSION 0x16
#define OP_CONST8U 0x0e

/* An .eh_frame_hdr with no search table, and an .eh_frame that covers one address. */
struct __attribute__((packed, aligned(4))) table {
	uint8_t version, encodings[3];
	const void *frames;
	struct __attribute__((packed)) common_entry {
		uint32_t length, id;
		uint8_t version, augmentation, code_factor, data_factor, return_column, nops[3];
	} common;
	struct __attribute__((packed)) frame_entry {
		uint32_t length, to_common;
		uint64_t start, bytes;
		uint8_t frame_rule[3], return_rule[4];
		uint64_t return_address;
		uint8_t nop;
	} frame;
	uint32_t end;
};

static int (*find_in_modules)(void *address, struct dl_find_object *found);

/* The unwinder takes 1 off a return address. */
static void fill(struct table *table, uintptr_t address, struct origin origin)
{
	*table = (struct table){
		.version = 1,
		.encodings = { ENCODING_ADDRESS, ENCODING_OMITTED, ENCODING_OMITTED },
		.frames = &table->common,
		.common = { .length = sizeof(table->common) - sizeof(uint32_t),
			    .version = 1,
			    .code_factor = 1,
			    .data_factor = 1,
			    .return_column = COLUMN_RETURN_ADDRESS },
		.frame = { .length = sizeof(table->frame) - sizeof(uint32_t),
			   .to_common = sizeof(table->common) + sizeof(uint32_t),
			   .start = address,
			   .bytes = 1,
			   .frame_rule = { CFA_DEF_CFA, COLUMN_STACK_POINTER, origin.pushed_bytes },
			   .return_rule = { CFA_VAL_EXPRESSION, COLUMN_RETURN_ADDRESS,
					    1 + sizeof(uint64_t), OP_CONST8U },
			   .return_address = origin.address + 1 },
	};
}

/* Another library's constructor may throw before this has run. */
static __attribute__((constructor)) void find_the_original(void)
{
	find_in_modules = dlsym(RTLD_NEXT, "_dl_find_object");
}

__attribute__((visibility("default"))) int _dl_find_object(void *address,
							   struct dl_find_object *found)
{
	/* The unwinder is done with one table before it asks for the next. */
	static __attribute__((tls_model("initial-exec"))) __thread struct table table;
	struct origin origin;

	if (!find_in_modules)
		find_the_original();
	if (find_in_modules(address, found) == 0)
		return 0;
	if (!spanbpf_find_origin((uintptr_t)address, &origin))
		return -1;
	fill(&table, (uintptr_t)address, origin);
	*found = (struct dl_find_object){ .dlfo_map_start = address,
					  .dlfo_map_end = (char *)address + 1,
					  .dlfo_eh_frame = &table };
	return 0;
}

#endif
