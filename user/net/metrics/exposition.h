/* SPDX-License-Identifier: MIT */
/* The syntax of Prometheus's text format. */
#ifndef SPANBPF_NET_METRICS_EXPOSITION_H
#define SPANBPF_NET_METRICS_EXPOSITION_H

#include <stdio.h>

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* A name that ends in _total is a counter's. */
void exposition_family(FILE *out, const char *name, const char *help);
/* Writes the inside of a label's quotes. Each character in `also` gets an extra backslash. */
void exposition_escape(FILE *out, const char *text, const char *also);
/* `labels` and `more` are as they go between the braces; either may be empty. */
void exposition_sample(FILE *out, const char *name, const char *labels, const char *more,
		       double value);

#endif
