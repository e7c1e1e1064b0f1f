/* SPDX-License-Identifier: MIT */
#include "code/patches/patch_plan.h"

#include "code/patches/embedded_code.h"
#include "code/patches/hazards.h"
#include "code/patches/move.h"
#include "code/probes/file_scan.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

#define FILTER_BYTES (1 << 19)

static bool is_libc(const struct module *module)
{
	return strstr(module->path, "/libc.so") || strstr(module->path, "/libc-2") ||
	       strstr(module->path, "/ld-");
}

static enum patch_role role_of(const char *symbol)
{
	if (strcmp(symbol, "_dl_debug_state") == 0 ||
	    strncmp(symbol, "_dl_debug_state@", strlen("_dl_debug_state@")) == 0)
		return PATCH_LOAD;
	return symbol[0] == 'd' && fnmatch(LINKER_FUNCTIONS, symbol, FNM_EXTMATCH) == 0
		       ? PATCH_CALLER
		       : PATCH_CALL;
}

static void refuse(struct planned_patch *function, const char *reason)
{
	function->has_patch = false;
	function->refusal = reason;
}

static uint8_t *filter_byte(const struct patch_plan *plan, uint64_t address)
{
	return &plan->covered_filter[address / CHAR_BIT % FILTER_BYTES];
}

static int cover(struct patch_plan *plan, const struct planned_patch *function, uint64_t address,
		 struct error *error)
{
	if (!plan->covered_filter)
		plan->covered_filter = calloc(1, FILTER_BYTES);
	if (!plan->covered_filter)
		return error_no_memory(error);
	*filter_byte(plan, address) |= 1 << address % CHAR_BIT;
	return key_table_add(&plan->covered, address,
			     (uint32_t)(function - plan->functions.items) + 1, error);
}

static int plan_body(struct patch_plan *plan, struct planned_patch *function,
		     const struct body *body, enum patch_role role, struct error *error)
{
	const struct module *module = plan->module;
	const struct symbol *symbol = function->symbol;
	const char *refusal = hazard_at_entry(body, &module->file, &module->symbols);
	int reads = refusal || role ? 0 : hazard_reads_return_address(body, error);
	uint8_t bytes[MOVE_BYTES_MAX] = { 0 };

	if (reads < 0)
		return -1;
	function->patch.site = SITE_IS_FUNCTION | SITE_ROLE(reads ? PATCH_CALLER : role) |
			       (is_libc(module) ? SITE_IN_LIBC : 0) |
			       (symbol->address + module->bias);
	body_read_bytes(&module->file, symbol->address, bytes, sizeof(bytes));
	if (!refusal)
		refusal = move_entry(&function->patch, bytes, symbol->size);
	if (!refusal && plan->may_be_running && !role &&
	    body->instructions[0].length < PATCH_JUMP_BYTES)
		refusal = "a thread that started before main may be running it";
	function->has_patch = !refusal;
	function->refusal = !refusal && (reads || role) ? "it looks at its caller" : refusal;
	function->jumps_indirectly = hazard_jumps_indirectly(body);
	for (uint64_t offset = 1; !refusal && offset < PATCH_JUMP_BYTES; offset++)
		if (key_table_find(&body->starts, symbol->address + offset) &&
		    cover(plan, function, symbol->address + offset, error))
			return -1;
	return 0;
}

static const char *hazard_of_symbol(const struct patch_plan *plan, const struct symbol *symbol)
{
	if (ranges_hold(plan->generated, GENERATED_RANGES_MAX,
			symbol->address + plan->module->bias))
		return "a language runtime has generated it";
	return hazard_of_names(&plan->module->symbols, symbol);
}

static int add_function(struct patch_plan *plan, const struct symbol *symbol, enum patch_role role,
			struct error *error)
{
	const struct module *module = plan->module;
	struct planned_patch *function = keyed_array_at(&plan->functions, symbol->address, error);
	struct body body = { 0 };
	int result;

	if (!function)
		return -1;
	function->is_chosen |= !role;
	if (function->symbol)
		return 0;
	function->symbol = symbol;
	function->refusal = role ? NULL : hazard_of_symbol(plan, symbol);
	if (function->refusal)
		return 0;
	result = body_read(&body, &module->file, &module->symbols, symbol, error) ||
		 plan_body(plan, function, &body, role, error);
	body_release(&body);
	return result ? -1 : 0;
}

static int add_chosen(const struct module *module, const struct symbol *symbol, size_t rule,
		      void *context, struct error *error)
{
	(void)module;
	(void)rule;
	return add_function(context, symbol, PATCH_CALL, error);
}

static int add_roles(struct patch_plan *plan, struct error *error)
{
	struct module *module = plan->module;
	bool may_have_roles = is_libc(module) || strstr(module->path, "/libdl");
	const struct symbols *symbols =
		may_have_roles ? module_symbols(plan->modules, module) : NULL;

	for (size_t index = 0; symbols && index < symbols->count; index++) {
		enum patch_role role = role_of(symbols->items[index].raw);

		if (role && add_function(plan, &symbols->items[index], role, error))
			return -1;
	}
	return 0;
}

/* The scan asks this for each byte of the file, and the filter spares it most misses of the cache.
 */
static inline struct planned_patch *covering(const struct patch_plan *plan, uint64_t address)
{
	uint32_t number = address && *filter_byte(plan, address) >> address % CHAR_BIT & 1
				  ? key_table_find(&plan->covered, address)
				  : 0;

	return number ? &plan->functions.items[number - 1] : NULL;
}

/* Finds the jumps from other functions, and the addresses that a function may jump to by itself. */
static void scan_piece(const struct file_piece *piece, void *context)
{
	const struct patch_plan *plan = context;
	bool has_addresses =
		!piece->is_code || plan->module->file.headers->segments[0].address != 0;

	for (size_t done = 0; done < piece->starts; done += piece->is_code ? 1 : sizeof(uint64_t)) {
		struct reference reference =
			piece->is_code ? instruction_guess_reference(piece->bytes + done,
								     SCAN_OVERLAP_BYTES,
								     piece->address + done)
				       : (struct reference){ 0 };
		struct planned_patch *function = covering(plan, reference.target);
		uint64_t word = 0;

		if (function && function->has_patch && reference.flow == FLOW_JUMP &&
		    hazard_is_real_jump(&plan->module->file, piece->address + done,
					reference.target))
			refuse(function, HAZARD_JUMP_IN);
		memcpy(&word, piece->bytes + done,
		       piece->is_code ? sizeof(uint32_t) : sizeof(word));
		if (reference.flow != FLOW_ON || !function)
			function = has_addresses ? covering(plan, word) : NULL;
		if (function && function->jumps_indirectly)
			refuse(function, HAZARD_JUMP_IN);
	}
}

int patch_plan_make(struct patch_plan *plan, const struct probe_choice *choice, bool *matched,
		    struct error *error)
{
	embedded_code_find(plan->modules, plan->module, plan->generated);
	if (add_roles(plan, error) ||
	    function_search(choice, plan->modules, plan->module, matched, add_chosen, plan, error))
		return -1;
	return plan->covered.count ? file_scan(&plan->module->file, scan_piece, plan, error) : 0;
}

void patch_plan_release(struct patch_plan *plan)
{
	keyed_array_release(&plan->functions);
	key_table_release(&plan->covered);
	free(plan->covered_filter);
}
