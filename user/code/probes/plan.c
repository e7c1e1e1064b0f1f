/* SPDX-License-Identifier: MIT */
#include "code/probes/plan.h"

#include "base/array.h"
#include "code/probes/body.h"
#include "code/probes/file_scan.h"

/* A function with more indirect jumps is an interpreter, whose jumps stay inside it. */
#define INDIRECT_JUMPS_MAX 4
#define WORD_BYTES sizeof(uint64_t)

struct call_site {
	uint64_t return_address;
	struct instruction probed;
};

struct planned_function {
	const struct symbol *symbol;
	uint64_t entry; /* the address of its probe */
	bool may_jump_out, has_dear_return;
	/*
	 * Whether its own `ret`s need probes, because it has unknown callers or shares a return
	 * address.
	 */
	bool needs_own_returns;
	size_t guessed_calls, cheap_sites;
	struct call_site *sites;
	size_t site_count, site_capacity;
};

static int add_role(struct plan *plan, uint64_t address, struct function_probe probe,
		    struct error *error)
{
	struct planned_probe *planned = keyed_array_at(&plan->probes, address, error);

	if (!planned)
		return -1;
	planned->address = address;
	function_probe_join(&planned->probe, &probe);
	return 0;
}

static int add_probe(struct plan *plan, const struct instruction *instruction,
		     struct function_probe probe, struct error *error)
{
	probe.roles |= instruction->is_emulated ? 0 : PROBE_IS_STEPPED;
	return add_role(plan, instruction->address, probe, error);
}

static int add_site(struct plan *plan, const struct call_site *site, struct error *error)
{
	if (add_probe(plan, &site->probed, (struct function_probe){ .roles = ROLE_RESUME }, error))
		return -1;
	return add_role(plan, site->return_address,
			(struct function_probe){ .roles = RETURN_IS_SEEN }, error);
}

/* The arguments may be gone after any instruction but the mark of a branch's target, or a nop. */
static const struct instruction *first_with_arguments(const struct body *body)
{
	for (size_t index = 0; index < body->count; index++) {
		const struct instruction *next = &body->instructions[index];

		if (!next->does_nothing || next->is_emulated || index + 1 == body->count ||
		    key_table_find(&body->targets, next[1].address))
			return next->can_be_probed ? next : NULL;
	}
	return NULL;
}

static int add_body(struct plan *plan, const struct body *body, struct function_probe probe,
		    struct error *error)
{
	const struct instruction *entry = probe.entry_recipe
						  ? first_with_arguments(body)
						  : body_settle(body, 0, &probe.stack_offset);
	struct planned_function *function;

	if (!entry) {
		error_format(error, "the kernel cannot probe its first instructions");
		return 0;
	}
	if (probe.roles != ROLE_ENTRY)
		return add_probe(plan, entry, probe, error) ? -1 : 1;
	function = keyed_array_at(&plan->functions, body->parts[0]->address, error);
	if (!function)
		return -1;
	*function = (struct planned_function){ .symbol = body->parts[0], .entry = entry->address };
	for (const struct instruction *next = body->instructions;
	     next < body->instructions + body->count; next++) {
		function->has_dear_return |= next->flow == FLOW_RETURN && !next->is_emulated;
		function->may_jump_out |=
			next->flow == FLOW_JUMP_INDIRECT ||
			(next->flow == FLOW_RETURN && !next->can_be_probed) ||
			(next->flow == FLOW_JUMP && !body_holds(body, next->target));
	}
	probe.roles |=
		(function->may_jump_out ? ENTRY_MAY_JUMP_OUT : 0) |
		(key_table_find(&body->targets, body->parts[0]->address) ? ENTRY_IS_IN_LOOP : 0);
	return add_probe(plan, entry, probe, error) ? -1 : 1;
}

int plan_function(struct plan *plan, const struct symbol *symbol, struct function_probe probe,
		  struct error *error)
{
	struct body body = { 0 };
	int result = body_read(&body, plan->file, plan->symbols, symbol, error);

	if (result == 0 && body.is_sound)
		result = add_body(plan, &body, probe, error);
	else if (result == 0)
		error_format(error, "it is not plain machine code throughout");
	body_release(&body);
	return result;
}

static struct planned_function *function_at(const struct plan *plan, uint64_t address)
{
	const struct planned_function *first = plan->functions.items,
				      *last = first + plan->functions.count - 1;
	uint32_t number = address < first->symbol->address || address > last->symbol->address
				  ? 0
				  : key_table_find(&plan->functions.by_key, address);

	return number ? &plan->functions.items[number - 1] : NULL;
}

struct caller_search {
	struct plan *plan;
	bool *is_caller; /* by symbol index: whether it may hold a call or a jump to a probed
			    function */
};

/* Anything in the code, the data or the exports that looks like a function's address counts as one.
 */
static void scan_piece(const struct file_piece *piece, void *context)
{
	const struct caller_search *search = context;
	struct plan *plan = search->plan;
	bool is_at_fixed_address = plan->file->headers->segments[0].address != 0;

	for (size_t done = 0; done < piece->starts; done += piece->is_code ? 1 : WORD_BYTES) {
		struct reference reference =
			piece->is_code ? instruction_guess_reference(piece->bytes + done,
								     piece->length - done,
								     piece->address + done)
				       : (struct reference){ 0 };
		struct planned_function *function = function_at(plan, reference.target);
		const struct symbol *caller =
			function ? symbols_find(plan->symbols, piece->address + done) : NULL;
		uint64_t word = 0;

		if (function && reference.flow == FLOW_CALL)
			function->guessed_calls++;
		else if (function && (reference.flow != FLOW_JUMP || !caller))
			function->needs_own_returns = true;
		if (caller)
			search->is_caller[caller - plan->symbols->items] = true;
		if (piece->is_code && !is_at_fixed_address)
			continue;
		memcpy(&word, piece->bytes + done,
		       piece->length - done < WORD_BYTES ? 0
		       : piece->is_code			 ? sizeof(uint32_t)
							 : WORD_BYTES);
		function = function_at(plan, word);
		if (function)
			function->needs_own_returns = true;
	}
}

static int note_call(struct plan *plan, const struct body *body, const struct instruction *call,
		     struct error *error)
{
	struct planned_function *function = call->target ? function_at(plan, call->target) : NULL;
	uint64_t address = call->address + call->length;
	/* Any bytes at all may follow a call that never returns. */
	uint32_t number = function ? key_table_find(&body->starts, address) : 0;
	const struct instruction *probed = number ? body_settle(body, number - 1, NULL) : NULL;

	if (function && call->flow == FLOW_JUMP)
		function->needs_own_returns |= !body_holds(body, call->target);
	if (!probed || call->flow != FLOW_CALL)
		return 0;
	if (array_reserve(function->sites, function->site_capacity, function->site_count + 1,
			  error))
		return -1;
	function->sites[function->site_count++] = (struct call_site){ address, *probed };
	function->cheap_sites += probed->is_emulated;
	function->needs_own_returns |= key_table_find(&body->targets, address) != 0;
	return 0;
}

/* A body is read with its cold parts, but only the calls inside this symbol are noted for it. */
static int note_calls_in(struct plan *plan, const struct symbol *symbol, struct error *error)
{
	struct body body = { 0 };
	int result = body_read(&body, plan->file, plan->symbols, symbol, error);

	for (size_t index = 0; result == 0 && body.is_sound && index < body.count; index++)
		if (body.instructions[index].address - symbol->address < symbol->size)
			result = note_call(plan, &body, &body.instructions[index], error);
	body_release(&body);
	return result;
}

static bool is_jump_out(const struct plan *plan, const struct body *body,
			const struct instruction *jump, size_t indirect_jumps)
{
	if (jump->flow == FLOW_JUMP_INDIRECT)
		return indirect_jumps <= INDIRECT_JUMPS_MAX;
	return jump->flow == FLOW_JUMP && !jump->is_conditional &&
	       !body_holds(body, jump->target) && !function_at(plan, jump->target);
}

/* A function that has unknown callers needs a probe on each of its ways out. */
static int add_returns(struct plan *plan, const struct planned_function *function,
		       struct error *error)
{
	bool has_unknown_callers =
		function->needs_own_returns || function->site_count != function->guessed_calls;
	struct body body = { 0 };
	int result = body_read(&body, plan->file, plan->symbols, function->symbol, error);
	size_t indirect_jumps = 0;

	for (size_t index = 0; index < body.count; index++)
		indirect_jumps += body.instructions[index].flow == FLOW_JUMP_INDIRECT;
	for (size_t index = 0; result == 0 && index < body.count; index++) {
		const struct instruction *next = &body.instructions[index];
		uint32_t role =
			next->flow == FLOW_RETURN ? ROLE_RETURN
			: has_unknown_callers && is_jump_out(plan, &body, next, indirect_jumps)
				? ROLE_JUMP_OUT
				: 0;

		if (role && next->can_be_probed)
			result = add_probe(plan, next, (struct function_probe){ .roles = role },
					   error);
	}
	body_release(&body);
	return result;
}

/* On x86 the kernel steps a `ret`, which costs four times as much as probing the return address. */
static int add_ends(struct plan *plan, const struct planned_function *function, struct error *error)
{
	bool ends_in_caller = function->has_dear_return && !function->needs_own_returns &&
			      function->site_count &&
			      function->site_count == function->guessed_calls &&
			      (function->cheap_sites || function->may_jump_out);

	for (size_t index = 0;
	     (ends_in_caller || function->may_jump_out) && index < function->site_count; index++)
		if (add_site(plan, &function->sites[index], error))
			return -1;
	return ends_in_caller
		       ? add_role(plan, function->entry,
				  (struct function_probe){ .roles = ENTRY_ENDS_IN_CALLER }, error)
		       : add_returns(plan, function, error);
}

int plan_ends(struct plan *plan, struct error *error)
{
	bool *is_caller;
	int result;

	if (!plan->functions.count)
		return 0;
	is_caller = calloc(plan->symbols->count, sizeof(*is_caller));
	result = is_caller ? file_scan(plan->file, scan_piece,
				       &(struct caller_search){ plan, is_caller }, error)
			   : error_no_memory(error);
	for (size_t index = 0; result == 0 && index < plan->symbols->count; index++)
		if (is_caller[index])
			result = note_calls_in(plan, &plan->symbols->items[index], error);
	for (size_t index = 0; result == 0 && index < plan->functions.count; index++)
		result = add_ends(plan, &plan->functions.items[index], error);
	free(is_caller);
	return result;
}

int plan_return_address(struct plan *plan, uint64_t address, struct error *error)
{
	const struct instruction *probed = NULL;
	struct body body = { 0 };
	int result = body_read_start(&body, plan->file, address, error);

	if (result == 0)
		probed = body_settle(&body, 0, NULL);
	if (probed)
		result = add_site(plan, &(struct call_site){ address, *probed }, error);
	body_release(&body);
	return result;
}

static int add_site_if(struct plan *plan, struct planned_probe site, bool must_be_nop,
		       struct error *error)
{
	struct body body = { 0 };
	int result = body_read_start(&body, plan->file, site.address, error);
	const struct instruction *probed = NULL;

	if (result == 0 && !must_be_nop)
		probed = body_settle(&body, 0, NULL);
	else if (result == 0 && body.count && body.instructions[0].does_nothing)
		probed = body.instructions;
	if (probed)
		result = add_probe(plan, probed, site.probe, error);
	if (probed && result == 0 && site.semaphore_offset)
		plan->probes.items[key_table_find(&plan->probes.by_key, probed->address) - 1]
			.semaphore_offset = site.semaphore_offset;
	body_release(&body);
	return result ? -1 : probed != NULL;
}

int plan_site(struct plan *plan, struct planned_probe site, struct error *error)
{
	return add_site_if(plan, site, true, error);
}

int plan_semaphore(struct plan *plan, uint64_t semaphore_offset, struct error *error)
{
	struct planned_probe site = { plan->file->headers->exit_address,
				      semaphore_offset,
				      { .roles = ROLE_PAIR } };

	return site.address ? add_site_if(plan, site, false, error) : 0;
}

void plan_release(struct plan *plan)
{
	for (size_t index = 0; index < plan->functions.count; index++)
		free(plan->functions.items[index].sites);
	keyed_array_release(&plan->functions);
	keyed_array_release(&plan->probes);
}
