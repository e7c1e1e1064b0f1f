/* SPDX-License-Identifier: MIT */
#include "runtime/memory/tree.h"

#include "runtime/memory/names.h"
#include "runtime/memory/room.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

/* The guessed next child of a node that has had none. It matches no site, and is never written. */
static struct arena_node no_child = { .name_hash = NAME_HASH_NONE, .successor = &no_child };

const char *spanbpf_node_name(const struct thread *thread, const struct arena_node *node)
{
	return name_at(thread, node->name)->text;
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

static void publish(struct arena_node *node, uint64_t key)
{
	node->last_child = &no_child;
	node->successor = node;
	/* Release: the loader acquires the key before it reads the rest. */
	__atomic_store_n(&node->key, key, __ATOMIC_RELEASE);
}

struct arena_node *spanbpf_make_root(struct thread *thread)
{
	struct arena_node *root = &thread->arena.nodes[spanbpf_take_node(thread, true)];

	root->name_hash = NAME_HASH_NONE;
	publish(root, PATH_KEY_ROOT);
	return root;
}

static struct arena_node *add_child(struct thread *thread, struct arena_node *parent,
				    uint32_t index, uint32_t name, uint64_t hash)
{
	struct arena_node *node = &thread->arena.nodes[index];

	node->rows_distance = (uint32_t)((char *)node - (char *)thread->arena.rows);
	node->name = name;
	node->kind = name_at(thread, name)->kind;
	node->name_hash = hash;
	node->parent = node_index(thread, parent);
	publish(node, path_key(parent->key, hash));
	return node;
}

/* Finds or makes the node for a site in that frame. Past a limit, returns NULL and sets `cause`. */
static struct arena_node *child_named(struct thread *thread, const struct spanbpf_frame *frame,
				      struct spanbpf_site *site, enum arena_loss *cause)
{
	struct arena_node *parent = frame[-1].node, *node;
	bool is_inherited = frame <= &thread->frames[thread->identity.inherited_depth] &&
			    site_kind(site) != NAME_LABEL && !(site->flags & SITE_IS_OTHER);
	uint64_t hash = is_inherited ? inherited_hash(site_hash(site)) : site_hash(site);
	uint32_t *link = node_child_link(thread, parent, hash), name, index;

	if (*link)
		return &thread->arena.nodes[*link];
	name = spanbpf_intern_site(thread, site, site_hash(site));
	index = name ? spanbpf_take_node(thread, site->flags & SITE_IS_OTHER) : 0;
	*cause = name ? ARENA_LOSS_PATHS : ARENA_LOSS_NAMES;
	if (!index)
		return NULL;
	node = add_child(thread, parent, index, name, hash);
	if (parent->last_child == &no_child)
		parent->last_child = node;
	SIGNAL_FENCE();
	*link = index;
	if (site->name[name_at(thread, name)->length])
		count_loss(thread, ARENA_LOSS_LONG_NAMES);
	return node;
}

/* A label that meets any limit keeps its key, and has [other] for its value. */
static struct arena_node *child_labelled(struct thread *thread, const struct spanbpf_frame *frame,
					 enum arena_loss *cause)
{
	char text[LABEL_KEY_BYTES_MAX + 1 + sizeof(NAME_OTHER)];
	struct spanbpf_site other = { .name = text, .flags = NAME_LABEL | SITE_IS_OTHER };
	struct arena_node *node = child_named(thread, frame, frame->site, cause);
	size_t key_bytes;

	if (node)
		return node;
	key_bytes = key_bytes_of(frame->site);
	memcpy(text, frame->site->name, key_bytes);
	text[key_bytes] = LABEL_SEPARATOR;
	memcpy(text + key_bytes + 1, NAME_OTHER, sizeof(NAME_OTHER));
	node = child_named(thread, frame, &other, cause);
	if (node)
		count_loss(thread, ARENA_LOSS_LABELS);
	*cause = ARENA_LOSS_LABELS;
	return node;
}

static struct arena_node *child_function(struct thread *thread, const struct spanbpf_frame *frame,
					 enum arena_loss *cause)
{
	uint64_t address = site_function(frame->site);
	char text[FUNCTION_TEXT_BYTES];
	struct spanbpf_site site = { .name_hash = function_hash(address),
				     .name = text,
				     .flags = NAME_FUNCTION };

	function_text(text, address);
	return child_named(thread, frame, &site, cause);
}

struct arena_node *spanbpf_child_for(struct thread *thread, struct spanbpf_frame *frame)
{
	static struct spanbpf_site other = { .name = NAME_OTHER, .flags = SITE_IS_OTHER };
	struct arena_node *parent = frame[-1].node;
	struct arena_node *node = NULL;
	enum arena_loss cause = ARENA_LOSS_PATHS;

	if (parent->name_hash == site_hash(&other)) {
		count_loss(thread, thread->other_cause);
		return NULL;
	}
	/* The mixed-up stacks of unannounced fibers would use up the limit on paths. */
	if (thread->identity.mixes_fibers) {
		ADD(thread->shard->fiber_losses, 1);
		return NULL;
	}
	if (frame == &thread->frames[PATH_DEPTH_MAX])
		cause = ARENA_LOSS_DEPTH;
	else if (site_function(frame->site))
		node = child_function(thread, frame, &cause);
	else if (frame->site->flags & SITE_NO_ROOM)
		cause = site_kind(frame->site) == NAME_LABEL ? ARENA_LOSS_LABELS : ARENA_LOSS_NAMES;
	else if (site_kind(frame->site) == NAME_LABEL)
		node = child_labelled(thread, frame, &cause);
	else
		node = child_named(thread, frame, frame->site, &cause);
	if (node) {
		parent->last_child->successor = node;
		parent->last_child = node;
		return node;
	}
	count_loss(thread, cause);
	thread->other_cause = cause;
	return child_named(thread, frame, &other, &cause);
}

struct arena_node *spanbpf_child_for_stack(struct thread *thread, struct arena_node *parent,
					   const uint64_t *addresses, size_t count, bool may_add)
{
	size_t bytes = count * sizeof(*addresses);
	uint64_t hash = name_hash_of_kind((const char *)addresses, bytes, NAME_STACK);
	uint32_t *link = node_child_link(thread, parent, hash);
	uint32_t name = *link || !may_add
				? 0
				: spanbpf_intern_bytes(thread, hash, NAME_STACK, addresses, bytes);
	uint32_t index = name ? spanbpf_take_node(thread, false) : 0;

	if (index) {
		add_child(thread, parent, index, name, hash);
		SIGNAL_FENCE();
		*link = index;
	}
	return *link ? &thread->arena.nodes[*link] : NULL;
}
