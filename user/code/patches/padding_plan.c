/* SPDX-License-Identifier: MIT */
#include "code/patches/padding_plan.h"

#include "code/patches/hazards.h"

#include <stdlib.h>

#define PAGE_BYTES 4096UL

struct planning {
	struct padding_plan *plan;
	uint64_t target; /* where each padding leads; 0 if there is no room for a relay */
	struct helper_answer slots;
};

/* The last page of a segment nearly always has bytes to spare after it, or the first before it. */
static uint64_t find_spare_bytes(const struct module *module)
{
	for (size_t index = 0; index < module->file.segment_count; index++) {
		const struct segment *segment = &module->file.headers->segments[index];
		uint64_t start = module->bias + segment->address, end = start + segment->bytes;

		if (segment->is_code && -end % PAGE_BYTES >= PADDING_RELAY_BYTES)
			return end + -end % PAGE_BYTES - PADDING_RELAY_BYTES;
		if (segment->is_code && segment->offset >= PAGE_BYTES &&
		    start % PAGE_BYTES >= PADDING_RELAY_BYTES)
			return start - start % PAGE_BYTES;
	}
	return 0;
}

static int begin(struct planning *planning, struct error *error)
{
	struct padding_plan *plan = planning->plan;
	const struct module *module = plan->module;

	planning->target = plan->detour ? plan->detour : module->start + 1;
	if (plan->detour && padding_needs_relay(module->start, plan->detour, plan->relay))
		planning->target = plan->relay_address = find_spare_bytes(module);
	/* A trampoline in the function's own module gives dlopen the right answer. */
	if (module->file.headers->runtime_bytes)
		return 0;
	return helper_read_table(&plan->modules->helper, REQUEST_LINKER_SLOTS,
				 module->file.descriptor, &planning->slots, error);
}

static bool jumps_to_linker(const struct planning *planning, const struct body *body)
{
	const uint64_t *slots = planning->slots.bytes;
	size_t slot_count = planning->slots.size / sizeof(*slots);

	for (size_t index = 0; slot_count && index < body->count; index++) {
		const struct instruction *next = &body->instructions[index];
		uint64_t stub = next->flow == FLOW_JUMP ? next->target : next->address;
		uint8_t bytes[PADDING_STUB_BYTES] = { 0 };

		if (next->flow != FLOW_JUMP_INDIRECT &&
		    (next->flow != FLOW_JUMP || body_holds(body, stub)))
			continue;
		body_read_bytes(&planning->plan->module->file, stub, bytes, sizeof(bytes));
		for (size_t slot = 0; slot < slot_count; slot++)
			if (slots[slot] == padding_slot_of_stub(bytes, stub))
				return true;
	}
	return false;
}

/* Returns 1 if the function makes a tail call to one that would see a trampoline for its caller. */
static int jumps_to_onlooker(const struct module *module, const struct body *body,
			     struct error *error)
{
	int result = 0;

	for (size_t index = 0; result == 0 && index < body->count; index++) {
		const struct instruction *next = &body->instructions[index];
		const struct symbol *callee =
			next->flow == FLOW_JUMP && !body_holds(body, next->target)
				? symbols_find(&module->symbols, next->target)
				: NULL;
		struct body other = { 0 };

		if (callee)
			result = body_read(&other, &module->file, &module->symbols, callee, error)
					 ? -1
					 : hazard_reads_return_address(&other, error);
		body_release(&other);
	}
	return result;
}

static int look_at_body(const struct planning *planning, struct padded_function *function,
			struct error *error)
{
	const struct module *module = planning->plan->module;
	struct body body = { 0 };
	int result = body_read(&body, &module->file, &module->symbols, function->symbol, error)
			     ? -1
			     : hazard_reads_return_address(&body, error);

	if (result > 0)
		function->refusal = "it looks at its caller";
	else if (result == 0 && (result = jumps_to_linker(planning, &body)
						  ? 1
						  : jumps_to_onlooker(module, &body, error)) > 0)
		function->refusal = "it ends in a jump to a function that looks at its caller";
	body_release(&body);
	return result < 0 ? -1 : 0;
}

static int add_function(const struct module *module, const struct symbol *symbol, size_t rule,
			void *context, struct error *error)
{
	struct planning *planning = context;
	struct padding_plan *plan = planning->plan;
	uint8_t bytes[PADDING_SEEN_BYTES] = { 0 };
	const struct symbol *before = symbols_find(&module->symbols, symbol->address - 1);
	struct padded_function *function;

	(void)rule;
	if ((!plan->count && begin(planning, error)) ||
	    array_reserve(plan->functions, plan->capacity, plan->count + 1, error))
		return -1;
	function = &plan->functions[plan->count++];
	function->symbol = symbol;
	body_read_bytes(&module->file, symbol->address - PADDING_BYTES, bytes, sizeof(bytes));
	if (!padding_make(&function->patch, bytes, symbol->address + module->bias,
			  planning->target) ||
	    (before && before->size &&
	     before->address + before->size > symbol->address - PADDING_BYTES))
		function->refusal = "it was not built with " PADDING_FLAG;
	else if (!planning->target)
		function->refusal = "its file has no spare bytes for a jump to the runtime";
	else
		function->refusal = hazard_of_names(&module->symbols, symbol);
	return function->refusal ? 0 : look_at_body(planning, function, error);
}

int padding_plan_make(struct padding_plan *plan, const struct probe_choice *choice, bool *matched,
		      struct error *error)
{
	struct planning planning = { .plan = plan };
	int result = function_search(choice, plan->modules, plan->module, matched, add_function,
				     &planning, error);

	free(planning.slots.bytes);
	return result;
}

void padding_plan_release(struct padding_plan *plan)
{
	free(plan->functions);
}
