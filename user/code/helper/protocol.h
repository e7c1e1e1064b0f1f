/* SPDX-License-Identifier: MIT */
/*
 * The messages between the loader and its ELF helper.
 *
 * The loader is root, and the files of a profiled program may be crafted to attack libelf or libdw.
 * So those libraries run only in the helper, a child process with no rights (user/elf_helper/). The
 * loader sends a request, often with the descriptor of one file, and the helper answers with a
 * plain table. The loader trusts no table: it checks every size and count before it uses one.
 *
 * Both processes run the same executable, so the structs need no version and no byte order.
 */
#ifndef SPANBPF_CODE_HELPER_PROTOCOL_H
#define SPANBPF_CODE_HELPER_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

#include <spanbpf/events.h>
#include <spanbpf/probes.h>

/* The loader runs itself again with this as argv[0], and the memory limit in MiB as argv[1]. */
#define HELPER_NAME "spanbpf-elf"
/* The exit status of a helper that could not give up its rights, and so has read nothing. */
#define HELPER_EXIT_UNCONFINED 3

/* A message is this header, and then `bytes` more. */
struct helper_header {
	uint64_t kind; /* an enum request_kind, or in an answer an enum answer_status */
	uint64_t bytes;
};

/* Each comment gives what follows the request's header, and then what follows the answer's. */
enum request_kind {
	REQUEST_HEADERS, /* a file; struct header_table */
	REQUEST_PROBES,	 /* a file; struct probe_offsets, or nothing if it has no runtime */
	REQUEST_SITES,	 /* a file; for each site a uint32_t line, its name, and its source file */
	REQUEST_SYMBOLS, /* a file; struct symbol_table */
	REQUEST_VARIABLES, /* a file; struct symbol_table */
	REQUEST_USDT,	   /* a file; for each site a struct usdt_record, and its provider, name and
			      operands */
	REQUEST_REMAPPING, /* a file; one byte if it may put a copy in place of code, else nothing
			    */
	REQUEST_LINKER_SLOTS,	/* a file; the uint64_t address of each slot for dlopen and its like
				 */
	REQUEST_ADD_MODULE,	/* a file to unwind through, and its uint64_t bias; nothing */
	REQUEST_ADD_DEBUG_FILE, /* the debug file of the module that was added last; nothing */
	REQUEST_FORGET_MODULES, /* nothing; nothing */
	REQUEST_UNWIND,		/* copies of stacks; a struct unwound_stack for each */
	REQUEST_LABELS, /* a file; struct symbol_table, of PLT stubs and of symbols with no size */
	REQUEST_ADD_DWARF, /* a file, which is given the next number from 0; nothing */
	REQUEST_PLACE,	   /* struct place_request; a byte that is 1 if the unit's split DWARF is
			      missing, and then from the outermost function, for each a uint32_t line,
			      its name and its source file */
	REQUEST_KINDS
};

enum answer_status {
	ANSWER_OK,
	ANSWER_NOT_ELF,
	ANSWER_WRONG_CLASS,
	ANSWER_NOTHING_LOADED,
	ANSWER_TOO_LARGE,
	ANSWER_BAD_DWARF,
	/* Not yet the answer. A path follows, and the loader sends a header with that file or with
	 * none. */
	ANSWER_NEEDS_FILE,
	ANSWER_STATUSES
};

/* These functions of the dynamic linker act for the module that their return address is in. */
#define LINKER_FUNCTIONS "dl@(?(m)open|?(v)sym)?(@*)"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define BUILD_ID_DIRECTORY DEBUG_DIRECTORY "/.build-id/"
#define BUILD_ID_BYTES_MAX 64
#define DEBUG_LINK_BYTES 256

/* A part of a file that is loaded into memory. */
struct segment {
	uint64_t address, offset, bytes;
	uint64_t is_code;
};

enum file_flag {
	FILE_HAS_SYMBOL_TABLE = 1,
	FILE_IS_GO = 2,
	FILE_HAS_DWARF = 4,
};

struct header_table {
	uint64_t runtime_address, runtime_bytes; /* the code of spanbpf's own runtime, if any */
	uint64_t exit_address; /* of code that runs only as the program exits, or 0 */
	uint32_t flags;
	uint32_t build_id_bytes;
	unsigned char build_id[BUILD_ID_BYTES_MAX];
	char debug_link[DEBUG_LINK_BYTES]; /* the name of a separate debug file, or empty */
	struct segment segments[];
};

/* Offsets in the file that holds the runtime. */
struct probe_offsets {
	uint64_t code[PROBE_KINDS];
	uint64_t semaphore[PROBE_KINDS];
};

struct symbol_record {
	uint64_t address, size;
	uint32_t is_global, is_indirect;
};

/* Addresses in the file. The semaphore is 0 if the probe has none. */
struct usdt_record {
	uint64_t address, semaphore;
};

/* The records are in order of address. Their names follow, in the same order, each with its NUL. */
struct symbol_table {
	uint64_t count;
	uint64_t is_stripped;
	struct symbol_record records[];
};

#define DWARF_FILES_MAX 64
#define PLACE_LEVELS_MAX 256
/* In a path that the helper asks for, this stands for the directory of the file with the DWARF. */
#define BESIDE_DWARF "/proc/self/fd/"

#define SPLIT_ENDING ".dwo"
/* This path asks for the package of the split DWARF that is being added. */
#define PACKAGE_PATH "/proc/self/package"

/* With a number of bytes after it, this path asks for a temporary file of that size. */
#define SCRATCH_PATH "/proc/self/scratch/"
#define SCRATCH_BYTES_MAX (8ULL << 30)

struct place_request {
	uint64_t file, address;
};

#define UNWIND_FRAMES_MAX 512

struct unwound_stack {
	uint32_t count;	      /* at least 1 */
	uint32_t is_cut;      /* the outermost frames may be missing */
	uint64_t addresses[]; /* one inside each function, from the innermost */
};

/* In a request, a copy of a stack ends after the kernel's frames. */
static inline size_t stack_copy_bytes(const struct stack_event *copy)
{
	return offsetof(struct stack_event, stack) + STACK_KERNEL_OFFSET((size_t)copy->bytes) +
	       copy->kernel_frames * sizeof(uint64_t);
}

/* Indexes into the registers of a copy, which are in the order of the kernel's struct pt_regs. */
#if defined(__x86_64__)
#define REGISTER_STACK_POINTER 19
#define REGISTER_PROGRAM_COUNTER 16
#else
#define REGISTER_STACK_POINTER 31
#define REGISTER_PROGRAM_COUNTER 32
#endif

#endif
