/* SPDX-License-Identifier: MIT */
/*
 * This reference makes dlopen put the thread-locals of libspanbpf.so at a fixed offset, as a plugin
 * built with an older header needs. Nothing calls it, so a static link leaves it out.
 */
#include <spanbpf.h>

/* NOLINTNEXTLINE(readability-redundant-declaration): the header omits it for a shared library */
extern __thread struct spanbpf_frame *spanbpf_top __attribute__((tls_model("initial-exec")));

void *spanbpf_name_top_directly(void);

void *spanbpf_name_top_directly(void)
{
	return &spanbpf_top;
}
