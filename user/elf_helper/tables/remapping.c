/* SPDX-License-Identifier: MIT */
#include "elf_helper/tables/remapping.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define TARGETS_MAX 32

enum callee {
	CALLEE_MREMAP,
	CALLEE_MMAP,
	CALLEE_SYSCALL,
	CALLEE_MPROTECT,
	CALLEES
};

/* The addresses that stand for those functions: their code, their stubs, and their slots in the
 * GOT. */
struct targets {
	struct {
		uint64_t address;
		enum callee callee;
	} items[TARGETS_MAX];
	size_t count;
	bool is_imported[CALLEES];
};

static void add(struct targets *targets, uint64_t address, enum callee callee)
{
	if (callee == CALLEES || targets->count == TARGETS_MAX)
		return;
	targets->items[targets->count].address = address;
	targets->items[targets->count++].callee = callee;
}

static enum callee callee_named(const char *name)
{
	static const char *const names[CALLEES] = { "mremap", "mmap", "syscall", "mprotect" };
	enum callee callee = 0;

	if (name && strcmp(name, "mmap64") == 0)
		return CALLEE_MMAP;
	while (callee < CALLEES && !(name && strcmp(name, names[callee]) == 0))
		callee++;
	return callee;
}

static void add_definitions(struct targets *targets, Elf *elf, Elf_Scn *section,
			    const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int index = 0; gelf_getsym(data, index, &symbol); index++)
		if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			add(targets, symbol.st_value,
			    callee_named(elf_strptr(elf, header->sh_link, symbol.st_name)));
}

static void add_import(const char *name, uint64_t slot, void *context)
{
	struct targets *targets = context;
	enum callee callee = callee_named(name);

	add(targets, slot, callee);
	if (callee != CALLEES)
		targets->is_imported[callee] = true;
}

#if defined(__x86_64__)

/* A call's constant arguments are loaded within this many bytes before it. */
#define ARGUMENT_BYTES 48
#define OPCODE_CALL 0xe8
#define OPCODE_INDIRECT 0xff
#define INDIRECT_CALL 0x15
#define INDIRECT_JUMP 0x25
/* Of `mov $constant` into the first, third and fourth arguments, and with a prefix the fifth. */
#define LOAD_EDI 0xbf
#define LOAD_EDX 0xba
#define LOAD_ECX 0xb9
#define LOAD_R8D 0xb8
/* A stub may have an endbr64 and a prefix before its jump. */
#define STUB_PREFIX_BYTES 5
#define REMAP_FLAGS (MREMAP_MAYMOVE | MREMAP_FIXED)

static int32_t constant_at(const unsigned char *bytes)
{
	int32_t constant;

	memcpy(&constant, bytes, sizeof(constant));
	return constant;
}

/* Whether the bytes before the call load a constant that has all of the `wanted` bits and few else.
 */
static bool loads(const unsigned char *call, unsigned char opcode, int32_t wanted, int32_t allowed)
{
	for (const unsigned char *at = call - ARGUMENT_BYTES; at + sizeof(int32_t) < call; at++)
		if (*at == opcode && (constant_at(at + 1) & ~allowed) == wanted)
			return true;
	return false;
}

static bool is_remapping(const unsigned char *call, enum callee callee)
{
	const int32_t others = MAP_SHARED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE |
			       MAP_POPULATE | MAP_HUGETLB | (MAP_HUGE_MASK >> 1) << MAP_HUGE_SHIFT;

	/* With -Oz, a constant is pushed and popped. */
	if (callee == CALLEE_MREMAP)
		return loads(call, LOAD_ECX, REMAP_FLAGS, 0) ||
		       memmem(call - ARGUMENT_BYTES, ARGUMENT_BYTES, "\x6a\x03\x59", 3);
	if (callee == CALLEE_SYSCALL)
		return loads(call, LOAD_EDI, SYS_mremap, 0) &&
		       loads(call, LOAD_R8D, REMAP_FLAGS, 0);
	return callee == CALLEE_MMAP && loads(call, LOAD_ECX, MAP_FIXED, others) &&
	       (loads(call, LOAD_EDX, PROT_READ | PROT_WRITE | PROT_EXEC, 0) ||
		loads(call, LOAD_ECX, MAP_FIXED | MAP_HUGETLB, others & ~MAP_HUGETLB));
}

static enum callee callee_at(const struct targets *targets, uint64_t address, uint64_t slack)
{
	for (size_t index = 0; index < targets->count; index++)
		if (targets->items[index].address - address <= slack)
			return targets->items[index].callee;
	return CALLEES;
}

/* Searches bytes and decodes nothing, since a false match would have to hit one exact address. */
static bool search_code(struct targets *targets, const Elf_Data *data, uint64_t address,
			bool is_plt)
{
	const unsigned char *start = data->d_buf, *end = start + data->d_size;

	for (const unsigned char *at = start; start && at + 6 <= end; at++) {
		bool is_indirect = at[0] == OPCODE_INDIRECT &&
				   at[1] == (is_plt ? INDIRECT_JUMP : INDIRECT_CALL);
		uint64_t here = address + (uint64_t)(at - start);
		enum callee callee;

		if (!is_indirect && (is_plt || *at != OPCODE_CALL))
			continue;
		callee = callee_at(targets,
				   here + 5 + is_indirect +
					   (uint64_t)constant_at(at + 1 + is_indirect),
				   is_indirect ? 0 : STUB_PREFIX_BYTES);
		if (is_plt)
			add(targets, here, callee);
		else if (callee != CALLEES && at - start >= ARGUMENT_BYTES &&
			 is_remapping(at, callee))
			return true;
	}
	return false;
}

static bool has_remapping(struct targets *targets, Elf *elf)
{
	/* The first pass finds the stubs. */
	for (int pass = 0; targets->count && pass < 2; pass++) {
		for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
			GElf_Shdr header;
			const char *name = elf_section_name(elf, section, &header);
			bool is_plt = name && strncmp(name, ".plt", strlen(".plt")) == 0;
			const Elf_Data *data =
				name && (header.sh_flags & SHF_EXECINSTR) && is_plt == !pass
					? elf_rawdata(section, NULL)
					: NULL;

			if (data && search_code(targets, data, header.sh_addr, is_plt))
				return true;
		}
	}
	return false;
}

#else

/* With no look at the arguments, any program that has both calls is suspected. */
static bool has_remapping(struct targets *targets, Elf *elf)
{
	(void)elf;
	return targets->is_imported[CALLEE_MREMAP] && targets->is_imported[CALLEE_MPROTECT];
}

#endif

enum answer_status remapping_write(const struct elf_file *file, FILE *out)
{
	struct targets targets = { 0 };
	GElf_Shdr header;
	bool found;

	elf_visit_imports(file->elf, add_import, &targets);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
			add_definitions(&targets, file->elf, section, &header);
	found = has_remapping(&targets, file->elf);
	answer_begin(out, ANSWER_OK, found);
	fwrite(&found, 1, found, out);
	return ANSWER_OK;
}
