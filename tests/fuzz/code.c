/* SPDX-License-Identifier: MIT */
/*
 * The input is first a target's executable: the helper's code makes its tables, the loader's code
 * checks them, and each function is planned. Then the input stands for each kind of table, as a
 * helper that had been taken over might send it. Last, it is a JIT compiler's perf map.
 */
#include "code/files/demangle.h"
#include "code/files/sites.h"
#include "code/files/unwinder.h"
#include "code/places/dwarf_reader.h"
#include "code/places/jit_table.h"
#include "code/probes/plan.h"
#include "code/probes/spin_loop.h"
#include "code/usdt/operands.h"
#include "code/usdt/usdt_sites.h"
#include "elf_helper/tables/header_table.h"
#include "elf_helper/tables/label_table.h"
#include "elf_helper/tables/probe_table.h"
#include "elf_helper/tables/site_table.h"
#include "elf_helper/tables/symbol_table.h"
#include "fuzz.h"

#include <string.h>

const char *known_leaks(void) __asm__("__lsan_default_suppressions");

/* libelf can lose one copy of a malformed section. */
const char *known_leaks(void)
{
	return "leak:libelf.so";
}

static void plan_all(const struct code_file *file, const struct symbols *symbols)
{
	struct plan plan = { .file = file, .symbols = symbols };
	struct error error;
	int result = 0;

	for (size_t index = 0; result >= 0 && index < symbols->count; index++) {
		const struct symbol *symbol = &symbols->items[index];

		free(demangle_short(symbol->raw));
		demangle_matches("*::find", symbol->raw);
		result = plan_function(&plan, symbol,
				       (struct function_probe){ .name = (uint32_t)index + 1,
								.roles = ROLE_ENTRY,
								.entry_recipe = index % 2 },
				       &error);
	}
	if (result >= 0 && plan_ends(&plan, &error) == 0 && symbols->count)
		plan_return_address(&plan, symbols->items->address + symbols->items->size / 2,
				    &error);
	plan_release(&plan);
}

static struct helper_answer answer_holding(const void *bytes, size_t size)
{
	struct helper_answer answer = { .bytes = malloc(size + 1), .size = size };

	if (!answer.bytes)
		abort();
	memcpy(answer.bytes, bytes, size);
	return answer;
}

/* The answer has no bytes if the file was refused. */
static struct helper_answer ask(table_writer *write_table, int file)
{
	struct helper_answer answer = { 0 };
	const struct helper_header *header;
	char *message;
	size_t size;
	FILE *out = open_memstream(&message, &size);

	answer_with_table(write_table, file, out);
	fclose(out);
	header = (const void *)message;
	if (size != sizeof(*header) + header->bytes)
		abort();
	if (header->kind == ANSWER_OK)
		answer = answer_holding(header + 1, header->bytes);
	free(message);
	return answer;
}

/* These three return whether the table was well formed. */
static bool use_sites(struct helper_answer answer)
{
	struct site_list sites = { 0 };
	struct error error;
	int result = sites_add_table(&sites, answer.bytes, answer.size, "/program", &error);

	sites_sort(&sites);
	sites_release(&sites);
	free(answer.bytes);
	return result > 0;
}

static bool use_usdt(struct helper_answer answer)
{
	struct usdt_sites sites = { 0 };
	struct parsed_operand parsed;
	char text[OPERAND_TEXT_BYTES];
	struct error error;
	int result = usdt_sites_take_table(&sites, answer, &error);

	for (size_t index = 0; index < sites.count; index++) {
		usdt_site_is(&sites.items[index], "app:step-start", strlen("app:step-start"));
		for (int argument = 0;
		     argument < 3 && operand_text(sites.items[index].operands, argument, text);
		     argument++)
			operand_parse(text, &parsed);
	}
	usdt_sites_release(&sites);
	return result > 0;
}

static bool use_symbols(const struct code_file *file, struct helper_answer answer)
{
	struct symbols symbols;
	struct error error;
	int result = symbols_take_table(&symbols, file, answer, &error);

	if (result > 0)
		plan_all(file, &symbols);
	symbols_release(&symbols);
	return result > 0;
}

static void read_as_executable(int descriptor)
{
	struct code_file file = { .descriptor = descriptor };
	struct helper_answer answer = ask(site_table_write, descriptor);

	if (answer.bytes && !use_sites(answer))
		abort();
	free(ask(probe_table_write, descriptor).bytes);
	answer = ask(usdt_table_write, descriptor);
	if (answer.bytes && !use_usdt(answer))
		abort();
	if (!code_file_take_table(&file, ask(header_table_write, descriptor)))
		return;
	use_symbols(&file, ask(label_table_write, descriptor));
	answer = ask(symbol_table_write, descriptor);
	if (answer.bytes && !use_symbols(&file, answer))
		abort();
	code_file_release(&file);
}

static void read_as_tables(int descriptor, const uint8_t *data, size_t size)
{
	struct code_file file = { .descriptor = descriptor,
				  .headers = &(struct header_table){ 0 } };
	struct helper_answer stacks = answer_holding(data, size);

	unwinder_check_table(stacks.bytes, stacks.size, 2);
	dwarf_reader_check_table(stacks.bytes, stacks.size);
	free(stacks.bytes);
	use_sites(answer_holding(data, size));
	use_usdt(answer_holding(data, size));
	spin_loop_is_at(data, size, size / 2);
	use_symbols(&file, answer_holding(data, size));
	if (code_file_take_table(&file, answer_holding(data, size)))
		code_file_release(&file);
}

static void read_as_perf_map(const char *text, size_t size)
{
	struct jit_table table = { 0 };
	struct error error;

	for (const char *end; (end = memchr(text, '\n', size)); text = end + 1) {
		const char *name;

		size -= (size_t)(end + 1 - text);
		jit_table_add_line(&table, text, (size_t)(end - text), &error);
		name = jit_table_find(&table, strtoull(text[0] > ' ' ? text : "0", NULL, 16));
		if (name)
			free(demangle_short(name));
	}
	jit_table_release(&table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int descriptor = file_holding(data, size);

	read_as_executable(descriptor);
	read_as_tables(descriptor, data, size);
	read_as_perf_map((const char *)data, size);
	close(descriptor);
	return 0;
}
