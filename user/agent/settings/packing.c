/* SPDX-License-Identifier: MIT */
/*
 * The members come in the order of the schema. A number is its own bytes. A text, a section or a
 * list starts with a count: of the text's bytes with their NUL, of sections (0 or 1), or of items.
 */
#include "agent/settings/packing.h"

#include <string.h>

struct unpacking {
	struct settings *settings;
	const char *next, *end;
	struct error *error;
};

/* NOLINTBEGIN(misc-no-recursion): no deeper than the schema */
static void pack_structs(struct blob_builder *out, const struct section *section, const char *items,
			 size_t count);

static void pack_member(struct blob_builder *out, const struct field *field, const void *member)
{
	if (field->shape == SHAPE_ONE && field->kind->bytes) {
		blob_add(out, member, field->kind->bytes);
	} else if (field->shape == SHAPE_ONE) {
		const char *text = *(const char *const *)member;
		size_t bytes = text ? strlen(text) + 1 : 0;

		blob_add(out, &bytes, sizeof(bytes));
		blob_add(out, text ? text : "", bytes);
	} else if (field->shape == SHAPE_SECTION) {
		const char *members;

		memcpy(&members, member, sizeof(members));
		pack_structs(out, field->section, members, members != NULL);
	} else {
		const struct any_list *list = member;

		pack_structs(out, field->section, list->items, list->count);
	}
}

static void pack_structs(struct blob_builder *out, const struct section *section, const char *items,
			 size_t count)
{
	blob_add(out, &count, sizeof(count));
	for (size_t index = 0; index < count; index++)
		for (const struct field *field = section->fields; field->key; field++)
			pack_member(out, field, items + index * section->bytes + field->offset);
}

static int take_bytes(struct unpacking *in, void *to, size_t bytes)
{
	if (bytes > (size_t)(in->end - in->next))
		return error_set(in->error, "the settings came cut short; restart the agent");
	memcpy(to, in->next, bytes);
	in->next += bytes;
	return 0;
}

static int unpack_struct(struct unpacking *in, const struct section *section, char *members);

static int unpack_member(struct unpacking *in, const struct field *field, void *member)
{
	size_t count, item_bytes = field->section ? field->section->bytes : 1;
	char *items;

	if (field->shape == SHAPE_ONE && field->kind->bytes)
		return take_bytes(in, member, field->kind->bytes);
	if (take_bytes(in, &count, sizeof(count)))
		return -1;
	if (!count)
		return 0;
	items = settings_allocate(in->settings, count, item_bytes, in->error);
	if (!items)
		return -1;
	if (field->shape == SHAPE_ONE || field->shape == SHAPE_SECTION)
		memcpy(member, &items, sizeof(items));
	else
		*(struct any_list *)member = (struct any_list){ items, count };
	if (!field->section)
		return take_bytes(in, items, count);
	for (size_t index = 0; index < count; index++)
		if (unpack_struct(in, field->section, items + index * item_bytes))
			return -1;
	return 0;
}

static int unpack_struct(struct unpacking *in, const struct section *section, char *members)
{
	for (const struct field *field = section->fields; field->key; field++)
		if (unpack_member(in, field, members + field->offset))
			return -1;
	return 0;
}
/* NOLINTEND(misc-no-recursion) */

static struct blob *pack(const struct section *section, const void *members, struct error *error)
{
	struct blob_builder out = { 0 };

	pack_structs(&out, section, members, members != NULL);
	return blob_finish(&out, 0, error);
}

struct blob *settings_pack(const struct settings *settings, struct error *error)
{
	return pack(&schema_agent, settings, error);
}

struct settings *settings_unpack(const struct blob *packed, struct error *error)
{
	struct unpacking in = { settings_new(error), packed->bytes, packed->bytes + packed->size,
				error };
	size_t count;

	if (in.settings && take_bytes(&in, &count, sizeof(count)) == 0 &&
	    unpack_struct(&in, &schema_agent, (char *)in.settings) == 0)
		return in.settings;
	settings_drop(in.settings);
	return NULL;
}

bool settings_same_section(const struct section *section, const void *first, const void *second)
{
	struct error ignored;
	struct blob *one = pack(section, first, &ignored), *other = pack(section, second, &ignored);
	bool is_same = one && other && one->size == other->size &&
		       memcmp(one->bytes, other->bytes, one->size) == 0;

	blob_drop(one);
	blob_drop(other);
	return is_same;
}
