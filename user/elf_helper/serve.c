/* SPDX-License-Identifier: MIT */
#include "elf_helper/serve.h"

#include "elf_helper/sandbox.h"
#include "elf_helper/sources/place_table.h"
#include "elf_helper/stacks/unwinding.h"
#include "elf_helper/tables/header_table.h"
#include "elf_helper/tables/label_table.h"
#include "elf_helper/tables/linker_slots.h"
#include "elf_helper/tables/probe_table.h"
#include "elf_helper/tables/remapping.h"
#include "elf_helper/tables/site_table.h"
#include "elf_helper/tables/symbol_table.h"
#include "os/descriptor_passing.h"

#include <stdlib.h>
#include <unistd.h>

struct request {
	struct helper_header header;
	int file; /* or -1 */
	void *bytes;
};

static table_writer *const table_writers[REQUEST_KINDS] = {
	[REQUEST_HEADERS] = header_table_write,	     [REQUEST_PROBES] = probe_table_write,
	[REQUEST_REMAPPING] = remapping_write,	     [REQUEST_SITES] = site_table_write,
	[REQUEST_SYMBOLS] = symbol_table_write,	     [REQUEST_VARIABLES] = variable_table_write,
	[REQUEST_LINKER_SLOTS] = linker_slots_write, [REQUEST_USDT] = usdt_table_write,
	[REQUEST_LABELS] = label_table_write,
};

static bool receive(struct request *request)
{
	request->file = -1;
	if (!receive_whole(STDIN_FILENO, &request->header, sizeof(request->header),
			   &request->file) ||
	    request->header.kind >= REQUEST_KINDS)
		return false;
	/* The slack lets the last copy of a stack be read as a whole struct. */
	request->bytes = calloc(1, request->header.bytes + sizeof(struct stack_event));
	return request->bytes &&
	       receive_whole(STDIN_FILENO, request->bytes, request->header.bytes, &request->file);
}

static void answer(struct unwinding *unwinding, const struct request *request, FILE *out)
{
	switch (request->header.kind) {
	case REQUEST_ADD_MODULE:
		unwinding_add(unwinding, request->file, *(const uint64_t *)request->bytes);
		answer_begin(out, ANSWER_OK, 0);
		break;
	case REQUEST_ADD_DEBUG_FILE:
		unwinding_add_debug_file(unwinding, request->file);
		answer_begin(out, ANSWER_OK, 0);
		break;
	case REQUEST_ADD_DWARF:
		answer_begin(out, place_table_add(request->file), 0);
		break;
	case REQUEST_PLACE:
		place_table_answer(request->bytes, out);
		break;
	case REQUEST_FORGET_MODULES:
		unwinding_forget(unwinding);
		answer_begin(out, ANSWER_OK, 0);
		break;
	case REQUEST_UNWIND:
		unwinding_answer(unwinding, request->bytes, request->header.bytes, out);
		break;
	default:
		answer_with_table(table_writers[request->header.kind], request->file, out);
		close(request->file);
	}
}

void elf_helper_serve(long memory_mib)
{
	FILE *out = fdopen(STDIN_FILENO, "w");
	struct unwinding *unwinding = unwinding_new();
	struct request request = { 0 };
	static char buffer[1 << 16];

	if (!out || !unwinding)
		_exit(EXIT_FAILURE);
	setvbuf(out, buffer, _IOFBF, sizeof(buffer));
	if (!sandbox_enter(memory_mib))
		_exit(HELPER_EXIT_UNCONFINED);
	while (receive(&request)) {
		answer(unwinding, &request, out);
		fflush(out);
		free(request.bytes);
	}
	_exit(EXIT_SUCCESS);
}
