/* SPDX-License-Identifier: MIT */
#include "collect/arena/arena_names.h"

/* Returns NULL unless the name, and that many bytes of its text, are inside the arena. */
static const struct arena_name *name_at(const struct arena_view *view, uint32_t offset,
					uint64_t bytes)
{
	if (offset == 0 || offset % 8 ||
	    offset + offsetof(struct arena_name, text) + bytes > view->layout.name_capacity)
		return NULL;
	return (const void *)(view->memory + view->layout.names + offset);
}

static bool copy_site(const struct arena_view *view, uint32_t offset, uint32_t file_offset,
		      struct copied_name *copy)
{
	const struct arena_name *name =
		name_at(view, offset, copy->name.length + 1 + sizeof(copy->site.line));
	const struct arena_name *file = name_at(view, file_offset, 0);
	uint32_t length = file ? SHARED_READ(file->length) : 0;

	if (!name || !length || length > NAME_BYTES_MAX || !name_at(view, file_offset, length) ||
	    SHARED_READ(file->kind) != NAME_FILE)
		return false;
	memcpy(copy->file, file->text, length);
	copy->file[length] = '\0';
	copy->site = (struct source){ .file = copy->file };
	memcpy(&copy->site.line, name->text + copy->name.length + 1, sizeof(copy->site.line));
	return true;
}

bool arena_name_copy(const struct arena_view *view, uint32_t offset, struct copied_name *copy)
{
	const struct arena_name *name = name_at(view, offset, 0);
	uint32_t length = name ? SHARED_READ(name->length) : 0,
		 kind = name ? SHARED_READ(name->kind) : NAME_KINDS;

	if (kind == NAME_STACK ? length > sizeof(copy->addresses)
			       : kind > NAME_FUNCTION || length > NAME_BYTES_MAX)
		return false;
	if (!name || !name_at(view, offset, length))
		return false;
	memcpy(copy->addresses, name->text, length);
	copy->name = (struct runtime_name){ copy->text, length, kind, NULL };
	if (kind < NAME_LABEL && copy_site(view, offset, SHARED_READ(name->file), copy))
		copy->name.site = &copy->site;
	return true;
}
