/* SPDX-License-Identifier: MIT */
#include "runtime/memory/names.h"

#include "runtime/memory/admission.h"
#include "runtime/memory/room.h"

static uint32_t *link_of(struct thread *thread, uint64_t hash)
{
	uint32_t *link = &thread->arena.name_tree;

	for (uint64_t bits = hash; *link && name_at(thread, *link)->hash != hash; bits >>= 2)
		link = &name_at(thread, *link)->branches[bits & 3];
	return link;
}

/* `head` has all but the text, and `spare_bytes` more are left after that. */
static uint32_t store(struct thread *thread, const struct arena_name *head, const void *text,
		      size_t spare_bytes, bool from_reserve)
{
	uint32_t offset = spanbpf_take_name_bytes(
		thread,
		(uint32_t)(offsetof(struct arena_name, text) + head->length + spare_bytes + 8) &
			~7U,
		from_reserve);

	if (!offset)
		return 0;
	*name_at(thread, offset) = *head;
	memcpy(name_at(thread, offset)->text, text, head->length);
	name_at(thread, offset)->text[head->length] = '\0';
	return *link_of(thread, head->hash) = offset;
}

uint32_t spanbpf_intern_bytes(struct thread *thread, uint64_t hash, enum name_kind kind,
			      const void *bytes, size_t length)
{
	uint32_t offset = *link_of(thread, hash);

	return offset ? offset
		      : store(thread,
			      &(struct arena_name){
				      .hash = hash, .length = (uint32_t)length, .kind = kind },
			      bytes, 0, false);
}

static bool is_admitted(const struct thread *thread, const struct spanbpf_site *site, uint64_t hash)
{
	if (!(site->flags & SITE_DYNAMIC))
		return true;
	if (site_kind(site) != NAME_LABEL)
		return spanbpf_admit_name(thread, hash);
	return spanbpf_admit_label(
		thread, name_hash_of_kind(site->name, key_bytes_of(site), NAME_LABEL_KEY), hash);
}

/* A path that is too long keeps its end. */
static uint32_t intern_file(struct thread *thread, const char *path)
{
	size_t length = strlen(path), cut = length > NAME_BYTES_MAX ? length - NAME_BYTES_MAX : 0;

	return spanbpf_intern_bytes(thread, name_hash_of_kind(path, length, NAME_FILE), NAME_FILE,
				    path + cut, length - cut);
}

/* Two sites may share a name, so one with a file is found by its address too. */
uint32_t spanbpf_intern_site(struct thread *thread, const struct spanbpf_site *site, uint64_t hash)
{
	bool has_file = !(site->flags & SITE_DYNAMIC) && site->file;
	struct arena_name head = { .hash = has_file ? path_key(hash, (uintptr_t)site) : hash,
				   .kind = site_kind(site) };
	uint32_t offset = *link_of(thread, head.hash);

	if (offset || !is_admitted(thread, site, hash))
		return offset;
	head.length = (uint32_t)name_kept_bytes(site->name);
	head.file = has_file ? intern_file(thread, site->file) : 0;
	offset = store(thread, &head, site->name, head.file ? sizeof(site->line) : 0,
		       site->flags & SITE_IS_OTHER);
	if (offset && head.file)
		memcpy(name_at(thread, offset)->text + head.length + 1, &site->line,
		       sizeof(site->line));
	return offset;
}
