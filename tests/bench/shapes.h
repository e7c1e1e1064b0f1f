/* SPDX-License-Identifier: MIT */
#ifndef BENCH_SHAPES_H
#define BENCH_SHAPES_H

#define NARROW_SPANS 5
#define WIDE_SPANS 25

#ifdef __cplusplus
extern "C" {
#endif

void run_narrow(long trees);
void run_wide(long trees);

#ifdef __cplusplus
}
#endif

#endif
