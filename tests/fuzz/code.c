/* SPDX-License-Identifier: MIT */
/* The input is a target's executable: its sites and probes are sought, and each function planned.
 */
#include "code/demangle.h"
#include "code/plan.h"
#include "code/sites.h"
#include "fuzz.h"

const char *known_leaks(void) __asm__("__lsan_default_suppressions");

/* libelf can lose one copy of a malformed section. */
const char *known_leaks(void)
{
	return "leak:libelf.so";
}

static void plan_all(const struct code_source *source, const struct symbols *symbols)
{
	struct plan plan = { .source = source, .symbols = symbols };
	struct error error;
	int result = 0;

	for (size_t index = 0; result >= 0 && index < symbols->count; index++) {
		const struct symbol *symbol = &symbols->items[index];

		free(demangle_short(symbol->raw));
		demangle_matches("*::find", symbol->raw);
		result = plan_function(&plan, symbol, ROLE_ENTRY, (uint32_t)index + 1, &error);
	}
	if (result >= 0 && plan_ends(&plan, &error) == 0 && symbols->count)
		plan_return_address(&plan, symbols->items->address + symbols->items->size / 2,
				    &error);
	plan_release(&plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int file = file_holding(data, size);
	/* Its root is no directory, so the debug files that it names are not looked for. */
	struct code_source source = { .path = "/program", .root = file };
	struct site_list sites = { 0 };
	struct symbols symbols;
	struct error error;

	elf_find_probes(file, &(struct probe_offsets){ 0 }, &error);
	if (sites_add_file(&sites, file, source.path, &error) == 0)
		sites_sort(&sites);
	sites_release(&sites);
	if (elf_file_open(&source.elf, file, &error) == 0) {
		if (symbols_load(&symbols, &source, &error) == 0)
			plan_all(&source, &symbols);
		symbols_release(&symbols);
		elf_file_close(&source.elf);
	}
	close(file);
	return 0;
}
