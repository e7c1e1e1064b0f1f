/* SPDX-License-Identifier: MIT */
#include "runtime/spans/short_names.h"

#include "runtime/calls/work_cost.h"

/* Nothing reads the time of a label's node, so it opens at a time that needs no clock. */
ALWAYS_INLINE void open_label(struct spanbpf_frame *frame, struct arena_node *parent,
			      struct arena_node *node)
{
	parent->last_child = node;
	node_open(node, 0, 0);
	SIGNAL_FENCE();
	frame->node = node;
}

ALWAYS_INLINE bool try_name(const char *key, const char *text, uintptr_t mark, uintptr_t below,
			    bool is_fastest)
{
	top_pointer top = fast_top_pointer();
	struct spanbpf_frame *frame = can_reach(top) ? *top : &spanbpf_no_frames[1];
	struct thread *thread = thread_of(frame);
	struct arena_node *parent, *node = NULL;
	struct spanbpf_site *site;
	struct work_cost *cost = key ? &thread->label_cost : &thread->name_cost;
	uint64_t since;
	size_t length;

	if ((!is_fastest && !fast_path_runs(frame - 1)) || thread->busy_mark ||
	    frame[-1].mark <= below || frame[-1].mark == mark)
		return false;
	set_busy(thread, mark);
	parent = frame[-1].node;
	since = work_cost_begin(cost);
	site = (struct spanbpf_site *)first_free_text(thread, frame);
	length = make_site(thread, site, (struct dynamic_name){ key, text });
	if (likely(parent && length < SHORT_NAME_BYTES)) {
		site->name_hash =
			name_hash_of_kind(site->name, length, key ? NAME_LABEL : NAME_SPAN);
		node = parent->last_child->successor;
		if (node->name_hash != site->name_hash)
			node = fast_path_guess_again(frame, site->name_hash);
	}
	if (likely(node && !node_is_open(node))) {
		bool reads_no_clock = key && is_fastest;

		work_cost_wait(reads_no_clock ? since : 0);
		work_cost_end(cost, since, parent);
		fast_path_push(top, frame, site, mark);
		if (reads_no_clock)
			open_label(frame, parent, node);
		else
			fast_path_open(frame, parent, node, mark,
				       is_fastest ? FASTEST : duties_of(frame));
	} else {
		node = NULL;
	}
	set_busy(thread, 0);
	return node;
}

/* The two usual cases each get code of their own. */
bool spanbpf_try_name_while_active(const char *key, const char *text, uintptr_t mark,
				   uintptr_t below)
{
	top_pointer top = fast_top_pointer();

	if (unlikely(!can_reach(top) || !(*top)[-1].node || !fastest_path_runs(*top)))
		return try_name(key, text, mark, below, false);
	return key ? try_name(key, text, mark, below, true)
		   : try_name(NULL, text, mark, below, true);
}
