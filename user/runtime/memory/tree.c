/* SPDX-License-Identifier: MIT */
#include "runtime/memory/tree.h"

#include "runtime/memory/pools.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

/* The guessed next child of a node that has had none. It matches no site, and is never written. */
static struct arena_node no_child = { .name_hash = NAME_HASH_NONE, .successor = &no_child };

static struct arena_name *name_at(uint32_t offset)
{
	return (struct arena_name *)(spanbpf_process.names + offset);
}

const char *spanbpf_node_name(const struct arena_node *node)
{
	return name_at(node->name)->text;
}

static uint32_t store_name(const struct spanbpf_site *site, uint64_t hash)
{
	struct arena_header *header = spanbpf_process.header;
	uint32_t length = (uint32_t)name_kept_bytes(site->name);
	uint32_t offset;

	/* Dynamic names have a share of their own, so a flood of them spares the static ones. */
	if (site->flags & SITE_DYNAMIC) {
		if (LOAD(header->dynamic_names) >= ARENA_DYNAMIC_NAMES >> spanbpf_runtime.shrink)
			return 0;
		__atomic_fetch_add(&header->dynamic_names, 1, __ATOMIC_RELAXED);
	}
	offset = spanbpf_take_name_bytes(
		(uint32_t)(offsetof(struct arena_name, text) + length + 8) & ~7U);
	if (offset) {
		name_at(offset)->hash = hash;
		name_at(offset)->length = length;
		name_at(offset)->kind = site_kind(site);
		memcpy(name_at(offset)->text, site->name, length);
	}
	return offset;
}

/*
 * Returns the offset of the name with that hash, and stores the name if it is new. Returns 0 if
 * there is no room, or if the name is new and `site` is NULL. When two threads store the same name
 * at once, the loser's copy is wasted.
 */
static uint32_t intern(const struct spanbpf_site *site, uint64_t hash)
{
	uint32_t *link = &spanbpf_process.header->name_tree;
	uint32_t copy = 0;

	for (uint64_t bits = hash;; bits >>= 2) {
		/* Acquire: pairs with the exchange below, which publishes a name's text. */
		uint32_t offset = __atomic_load_n(link, __ATOMIC_ACQUIRE);

		if (!offset) {
			copy = copy || !site ? copy : store_name(site, hash);
			if (!copy ||
			    __atomic_compare_exchange_n(link, &offset, copy, false,
							__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
				return copy;
		}
		if (name_at(offset)->hash == hash)
			return offset;
		link = &name_at(offset)->branches[bits & 3];
	}
}

static struct arena_node *make_node(struct thread *thread, uint32_t index,
				    struct arena_node *parent, uint32_t name)
{
	struct process *process = &spanbpf_process;
	struct arena_node *node = &process->nodes[index];

	node->shard = (uint32_t)(thread->shard - process->shards);
	node->name = name;
	node->kind = parent ? name_at(name)->kind : NAME_SPAN;
	node->name_hash = parent ? name_at(name)->hash : NAME_HASH_NONE;
	node->parent = parent ? (uint32_t)(parent - process->nodes) : 0;
	node->last_child = &no_child;
	node->successor = node;
	node->next_in_shard = thread->newest_node;
	thread->newest_node = index;
	thread->node_count++;
	/* Release: the loader acquires the key before it reads the rest. */
	__atomic_store_n(&node->key,
			 parent ? path_key(parent->key, node->name_hash) : PATH_KEY_ROOT,
			 __ATOMIC_RELEASE);
	return node;
}

struct arena_node *spanbpf_make_root(struct thread *thread)
{
	uint32_t index = spanbpf_take_node(true);

	return index ? make_node(thread, index, NULL, 0) : NULL;
}

static uint64_t site_hash(struct spanbpf_site *site)
{
	uint64_t hash = LOAD(site->name_hash);

	if (!hash) {
		hash = name_hash_of_kind(site->name, name_kept_bytes(site->name), site_kind(site));
		STORE(site->name_hash, hash);
	}
	return hash;
}

/* Finds or makes a child. If a pool is full, returns NULL and sets `cause`. */
static struct arena_node *child_named(struct thread *thread, struct arena_node *parent,
				      struct spanbpf_site *site, enum arena_loss *cause)
{
	uint64_t hash = site_hash(site);
	uint32_t *link = node_child_link(parent, hash);

	if (!*link) {
		uint32_t name = intern(site, hash);
		uint32_t index = name ? spanbpf_take_node(hash == spanbpf_runtime.other_hash) : 0;

		*cause = name ? ARENA_LOSS_PATHS : ARENA_LOSS_NAMES;
		if (!index)
			return NULL;
		make_node(thread, index, parent, name);
		if (parent->last_child == &no_child)
			parent->last_child = &spanbpf_process.nodes[index];
		SIGNAL_FENCE();
		*link = index;
		if (site->name[name_at(name)->length])
			count_loss(thread, ARENA_LOSS_LONG_NAMES);
	}
	return &spanbpf_process.nodes[*link];
}

/* Returns true if a label's value is known, or if its key, in `text`, may have one more. */
static bool admit_value(struct spanbpf_site *site, const char *text)
{
	struct spanbpf_site key = { .name = text, .flags = NAME_LABEL_KEY | SITE_DYNAMIC };
	uint32_t offset;

	if (intern(NULL, site_hash(site)))
		return true;
	offset = intern(&key, site_hash(&key));
	/* Relaxed: threads that race with the same value only use the limit up a little sooner. */
	return offset && LOAD(name_at(offset)->values) < LABEL_VALUES_MAX &&
	       __atomic_fetch_add(&name_at(offset)->values, 1, __ATOMIC_RELAXED) < LABEL_VALUES_MAX;
}

static struct arena_node *child_labelled(struct thread *thread, struct arena_node *parent,
					 struct spanbpf_site *site, enum arena_loss *cause)
{
	char text[LABEL_KEY_BYTES_MAX + 1 + sizeof(NAME_OTHER)];
	struct spanbpf_site other = { .name = text, .flags = NAME_LABEL };
	uint32_t index = *node_child_link(parent, site_hash(site));
	struct arena_node *node = NULL;
	size_t key_bytes;

	if (index)
		return &spanbpf_process.nodes[index];
	key_bytes = (size_t)(strchrnul(site->name, LABEL_SEPARATOR) - site->name);
	memcpy(text, site->name, key_bytes);
	text[key_bytes] = '\0';
	if (admit_value(site, text))
		node = child_named(thread, parent, site, cause);
	if (node)
		return node;
	text[key_bytes] = LABEL_SEPARATOR;
	memcpy(text + key_bytes + 1, NAME_OTHER, sizeof(NAME_OTHER));
	node = child_named(thread, parent, &other, cause);
	if (node)
		count_loss(thread, ARENA_LOSS_LABELS);
	return node;
}

static struct arena_node *child_function(struct thread *thread, struct arena_node *parent,
					 uint64_t address, enum arena_loss *cause)
{
	char text[FUNCTION_TEXT_BYTES];
	struct spanbpf_site site = { .name_hash = function_hash(address),
				     .name = text,
				     .flags = NAME_FUNCTION };

	function_text(text, address);
	return child_named(thread, parent, &site, cause);
}

struct arena_node *spanbpf_child_for(struct thread *thread, struct spanbpf_frame *frame)
{
	static struct spanbpf_site other = { .name = NAME_OTHER };
	struct arena_node *parent = frame[-1].node;
	struct arena_node *node = NULL;
	enum arena_loss cause = ARENA_LOSS_PATHS;

	if (parent->name_hash == spanbpf_runtime.other_hash) {
		count_loss(thread, thread->other_cause);
		return NULL;
	}
	/* The mixed-up stacks of unannounced fibers would use up the nodes of other threads. */
	if (thread->shard->mixes_fibers) {
		ADD(thread->shard->fiber_losses, 1);
		return NULL;
	}
	if (frame == &thread->frames[PATH_DEPTH_MAX])
		cause = ARENA_LOSS_DEPTH;
	else if (site_function(frame->site))
		node = child_function(thread, parent, site_function(frame->site), &cause);
	else if (frame->site->flags & SITE_NO_ROOM)
		cause = ARENA_LOSS_NAMES;
	else if (site_kind(frame->site) == NAME_LABEL)
		node = child_labelled(thread, parent, frame->site, &cause);
	else
		node = child_named(thread, parent, frame->site, &cause);
	if (node) {
		parent->last_child->successor = node;
		parent->last_child = node;
		return node;
	}
	count_loss(thread, cause);
	thread->other_cause = cause;
	return child_named(thread, parent, &other, &cause);
}

bool spanbpf_intern_other(void)
{
	struct spanbpf_site other = { .name = NAME_OTHER };

	spanbpf_runtime.other_hash = site_hash(&other);
	return intern(&other, spanbpf_runtime.other_hash) != 0;
}
