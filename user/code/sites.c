/* SPDX-License-Identifier: MIT */
/*
 * A site is an ordinary static variable that starts with a magic word, so it survives stripping,
 * LTO and --gc-sections, and needs no section, which gcc refuses in templates.
 */
#include "code/sites.h"

#include "base/array.h"
#include "code/elf_file.h"
#include "code/ration.h"

#include <errno.h>
#include <fcntl.h>
#include <spanbpf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_WORDS 8192
#define TEXT_BYTES_MAX 4096

struct pointer {
	uint64_t place, target;
};

struct scan {
	struct elf_file file;
	const char *object;
	struct site_list *list;
	/* What the dynamic linker would fill in, by place. Read once a site has been found. */
	struct pointer *pointers;
	size_t pointer_count, pointer_capacity;
	bool relocations_read;
};

static int compare_places(const void *first, const void *second)
{
	const struct pointer *left = first, *right = second;

	return (left->place > right->place) - (left->place < right->place);
}

static int read_relocation_section(struct scan *scan, Elf_Scn *section, const GElf_Shdr *header,
				   struct error *error)
{
	Elf_Data *data = elf_getdata(section, NULL);
	Elf_Data *symbols = elf_getdata(elf_getscn(scan->file.elf, header->sh_link), NULL);
	GElf_Rela relocation;

	for (int index = 0; gelf_getrela(data, index, &relocation); index++) {
		GElf_Sym symbol = { 0 };

		if (GELF_R_SYM(relocation.r_info))
			gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol);
		if (array_reserve(scan->pointers, scan->pointer_capacity, scan->pointer_count + 1,
				  error))
			return -1;
		scan->pointers[scan->pointer_count++] =
			(struct pointer){ relocation.r_offset,
					  symbol.st_value + (uint64_t)relocation.r_addend };
	}
	return 0;
}

static int read_relocations(struct scan *scan, struct error *error)
{
	struct ration ration = { 0 };
	GElf_Shdr header;
	int result = 0;

	scan->relocations_read = true;
	ration_begin(&ration, RATION_FILE_MIB);
	for (Elf_Scn *section = NULL; !result && (section = elf_nextscn(scan->file.elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    (header.sh_flags & SHF_ALLOC))
			result = read_relocation_section(scan, section, &header, error);
	if (ration_end(&ration))
		return elf_file_too_large(error);
	if (result)
		return -1;
	if (scan->pointer_count)
		qsort(scan->pointers, scan->pointer_count, sizeof(struct pointer), compare_places);
	return 0;
}

/* Reads the string that the pointer at `place` leads to. Some linkers store 0 there. */
static bool read_text(const struct scan *scan, uint64_t place, const char *stored,
		      char text[TEXT_BYTES_MAX])
{
	const struct pointer *pointer =
		!scan->pointer_count
			? NULL
			: bsearch(&(struct pointer){ .place = place }, scan->pointers,
				  scan->pointer_count, sizeof(struct pointer), compare_places);
	uint64_t address = pointer ? pointer->target : (uintptr_t)stored;
	uint64_t offset;
	ssize_t length;

	if (!address || !elf_file_offset(&scan->file, address, &offset))
		return false;
	length = pread(scan->file.descriptor, text, TEXT_BYTES_MAX - 1, (off_t)offset);
	text[length > 0 ? length : 0] = '\0';
	return length > 0;
}

static int add_site(struct scan *scan, uint64_t address, uint64_t offset, struct error *error)
{
	char name[TEXT_BYTES_MAX], file[TEXT_BYTES_MAX];
	struct site_list *list = scan->list;
	struct spanbpf_site stored;
	struct site *site;

	if (!scan->relocations_read && read_relocations(scan, error))
		return -1;
	if (pread(scan->file.descriptor, &stored, sizeof(stored), (off_t)offset) !=
		    sizeof(stored) ||
	    stored.name_hash ||
	    !read_text(scan, address + offsetof(struct spanbpf_site, name), stored.name, name) ||
	    !read_text(scan, address + offsetof(struct spanbpf_site, file), stored.file, file))
		return 0;
	if (array_reserve(list->sites, list->capacity, list->count + 1, error))
		return -1;
	site = &list->sites[list->count++];
	*site = (struct site){ strdup(name), strdup(file), stored.line, strdup(scan->object) };
	return site->name && site->file && site->object ? 0 : error_no_memory(error);
}

static int scan_segment(struct scan *scan, const GElf_Phdr *load, struct error *error)
{
	uint64_t words[CHUNK_WORDS];

	for (uint64_t done = -load->p_vaddr % sizeof(words[0]); done < load->p_filesz;
	     done += sizeof(words)) {
		ssize_t bytes = pread(scan->file.descriptor, words, sizeof(words),
				      (off_t)(load->p_offset + done));

		if (bytes <= 0)
			break;
		for (size_t word = 0; word < (size_t)bytes / sizeof(words[0]); word++) {
			uint64_t within = done + word * sizeof(words[0]);

			if (words[word] == SPANBPF_SITE_MAGIC && within < load->p_filesz &&
			    add_site(scan, load->p_vaddr + within, load->p_offset + within, error))
				return -1;
		}
	}
	return 0;
}

static int scan_file(struct scan *scan, struct error *error)
{
	int result = 0;

	for (size_t index = 0; result == 0 && index < scan->file.load_count; index++)
		if (scan->file.loads[index].p_flags & PF_W)
			result = scan_segment(scan, &scan->file.loads[index], error);
	free(scan->pointers);
	elf_file_close(&scan->file);
	return result;
}

int sites_add_file(struct site_list *list, int descriptor, const char *object, struct error *error)
{
	struct scan scan = { .object = object, .list = list };

	return elf_file_open(&scan.file, descriptor, error) ? -1 : scan_file(&scan, error);
}

struct process_scan {
	const struct process_handle *process;
	struct site_list *list;
};

static int visit_mapping(const struct mapping *mapping, void *context, struct error *error)
{
	struct process_scan *owner = context;
	struct scan scan = { .object = mapping->name, .list = owner->list };
	struct error not_elf;
	int descriptor, result;

	if (!mapping->executable || !mapping->inode)
		return 0;
	descriptor = process_open_mapping(owner->process, mapping, O_RDONLY);
	if (descriptor < 0 && (errno == EPERM || errno == EACCES))
		return error_set(
			error,
			"no permission to read the files of process %d; run as root, or use `spanbpf list FILE`",
			owner->process->pid);
	if (descriptor < 0)
		return 0;
	result = elf_file_open(&scan.file, descriptor, &not_elf) ? 0 : scan_file(&scan, error);
	close(descriptor);
	return result;
}

int sites_add_process(struct site_list *list, const struct process_handle *process,
		      struct error *error)
{
	struct mapping_list mappings = { 0 };
	int result = mapping_list_require(&mappings, process, error);

	for (size_t index = 0; result == 0 && index < mappings.count; index++)
		result = visit_mapping(&mappings.items[index],
				       &(struct process_scan){ process, list }, error);
	mapping_list_release(&mappings);
	return result;
}

static int compare_sites(const void *first, const void *second)
{
	const struct site *left = first, *right = second;
	int order = strcmp(left->object, right->object);

	order = order ? order : strcmp(left->file, right->file);
	order = order ? order : (left->line > right->line) - (left->line < right->line);
	return order ? order : strcmp(left->name, right->name);
}

static void site_release(struct site *site)
{
	free(site->name);
	free(site->file);
	free(site->object);
}

void sites_sort(struct site_list *list)
{
	size_t kept = 1;

	if (!list->count)
		return;
	qsort(list->sites, list->count, sizeof(struct site), compare_sites);
	for (size_t index = 1; index < list->count; index++) {
		if (compare_sites(&list->sites[kept - 1], &list->sites[index]) == 0)
			site_release(&list->sites[index]);
		else
			list->sites[kept++] = list->sites[index];
	}
	list->count = kept;
}

void sites_release(struct site_list *list)
{
	for (size_t index = 0; index < list->count; index++)
		site_release(&list->sites[index]);
	free(list->sites);
	*list = (struct site_list){ 0 };
}
