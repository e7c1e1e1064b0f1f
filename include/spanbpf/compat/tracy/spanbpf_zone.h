/* SPDX-License-Identifier: MIT */
/* What Tracy's two headers share here. docs/tracy.md says what each of their macros becomes. */
#ifndef SPANBPF_COMPAT_ZONE_H
#define SPANBPF_COMPAT_ZONE_H

#if __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

#include "../../../spanbpf.h"

#include <stddef.h>

#ifndef TracyFunction
#define TracyFunction __FUNCTION__
#endif
#ifndef TracyFile
#define TracyFile __FILE__
#endif
#ifndef TracyLine
#define TracyLine __LINE__
#endif

#define SPANBPF_PASTE_(first, second) SPANBPF_JOIN_(first, second)
#define TracyConcat(first, second) SPANBPF_PASTE_(first, second)

/* Never called. Naming it in sizeof keeps an argument "used" without evaluating it. */
#ifdef __cplusplus
template <typename... Any> char spanbpf_ignored_(int, const Any &...);
#else
char spanbpf_ignored_(int, ...);
#endif
#define SPANBPF_IGNORE_(...) ((void)sizeof(spanbpf_ignored_(0, __VA_ARGS__)))

#endif
