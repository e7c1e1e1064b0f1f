/* SPDX-License-Identifier: MIT */
/* Patching a program before the constructors of its libraries, where that is safe. */
#ifndef SPANBPF_PATCH_EARLY_H
#define SPANBPF_PATCH_EARLY_H

/* spanbpf-first.so calls it, before even libc's constructor has run. */
__attribute__((visibility("default"))) void spanbpf_patch_early(char **environment);

#endif
