/* SPDX-License-Identifier: MIT */
/* Writes the call tree as a table, with the largest sibling first. */
#ifndef SPANBPF_FORMAT_TEXT_TREE_H
#define SPANBPF_FORMAT_TEXT_TREE_H

#include "format/format.h"

format_writer tree_write;

#endif
