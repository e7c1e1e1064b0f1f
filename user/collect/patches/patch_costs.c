/* SPDX-License-Identifier: MIT */
#include "collect/patches/patch_costs.h"

#include "collect/counters/accumulator.h"
#include "collect/kernel/calibrate.h"

#include <math.h>

#define TREE_CALLS 5

/* Each makes that many patched calls: a function, its two callees, and one callee of each. */
void patch_costs_thunk_tree(void);
void patch_costs_padded_tree(void);

/* clang-format off */
#define TREE(function, name, call)                                              \
	".globl " name "\n"                                                     \
	function(name, "1", call(name "_left") call(name "_right"))             \
	function(name "_left", "2", call(name "_leaf"))                         \
	function(name "_right", "3", call(name "_leaf"))                        \
	function(name "_leaf", "4", "")

#if defined(__x86_64__)
#define CALL(name) "call " name "\n"
/* An entry, its thunk and its body, laid out as patch/thunks.c does. The site is only a number. */
#define WITH_THUNK(name, number, body)                         \
	".balign 16\n" name ": jmp 1f\n"                       \
	"4: " body "ret\n"                                     \
	".balign 16\n.quad 0x8000000000001000 + " number "\n"  \
	"1: push 3f(%rip)\n"                                   \
	"jmp *.Ldetour(%rip)\n"                                \
	"2: jmp 4b\n"                                          \
	".pushsection .data\n3: .quad 2b\n.popsection\n"
#define PADDED(name, number, body) \
	".balign 16\n1: call spanbpf_detour_of_padding\n" name ": jmp 1b\n" body "ret\n"

__asm__(".pushsection .data\n.balign 8\n.Ldetour: .quad spanbpf_detour_of_thunk\n.popsection\n"
	".pushsection .text\n" TREE(WITH_THUNK, "patch_costs_thunk_tree", CALL) ".popsection\n");
#else
#define CALL(name) "str x30, [sp, -16]!\nbl " name "\nldr x30, [sp], 16\n"
#define PADDED(name, number, body)                                  \
	".balign 16\n1: adr x17, 2f\nb spanbpf_detour_of_padding\n" \
	name ": b 1b\n2: hint 34\n" body "ret\n"
/* Only x86-64 has thunks. */
#define patch_costs_thunk_tree patch_costs_padded_tree
#endif

__asm__(".pushsection .text\n" TREE(PADDED, "patch_costs_padded_tree", CALL) ".popsection\n");
/* clang-format on */

static void calls_with_thunks(void)
{
	for (int tree = 0; tree < SPANS_A_ROUND / TREE_CALLS; tree++)
		patch_costs_thunk_tree();
}

static void padded_calls(void)
{
	for (int tree = 0; tree < SPANS_A_ROUND / TREE_CALLS; tree++)
		patch_costs_padded_tree();
}

int patch_costs_measure(const struct session_context *context, struct error *error)
{
	struct calibration *calibration = &accumulator_window(context->accumulator)->calibration;
	struct calibration marked = { 0 };

	if (calibrate_spans(context->clock, false, NULL, &marked, error) ||
	    calibrate_spans(context->clock, context->options->sampled,
			    context->options->patches_from_inside ? calls_with_thunks
								  : padded_calls,
			    calibration, error))
		return -1;
	accumulator_expect_patches(context->accumulator,
				   fmax(0, calibration->narrow_nanos - marked.narrow_nanos));
	return 0;
}
