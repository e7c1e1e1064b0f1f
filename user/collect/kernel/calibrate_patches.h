/* SPDX-License-Identifier: MIT */
/* Empty functions that the loader calls through its own copy of the detour, to calibrate --patch.
 */
#ifndef SPANBPF_COLLECT_KERNEL_CALIBRATE_PATCHES_H
#define SPANBPF_COLLECT_KERNEL_CALIBRATE_PATCHES_H

#define PATCHED_TREE_CALLS 5

/* Makes that many patched calls: a function, its two callees, and one callee of each. */
void calibrate_patched_tree(void);

#endif
