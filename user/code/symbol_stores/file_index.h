/* SPDX-License-Identifier: MIT */
/* The ELF files under some directories, by build id. Debian packages among them are unpacked only
 * when no other file has a build id. */
#ifndef SPANBPF_CODE_SYMBOL_STORES_FILE_INDEX_H
#define SPANBPF_CODE_SYMBOL_STORES_FILE_INDEX_H

#include "base/array.h"
#include "code/helper/helper.h"

struct file_index;

/* Fails if a directory cannot be read. A path may also be that of one file or package. */
struct file_index *file_index_new(const struct text_list *paths, struct warnings *warnings,
				  struct error *error);
/* Also removes what was unpacked. */
void file_index_free(struct file_index *index);

/* `*path` is the file with that build id that tells the most, or NULL. The index owns it. */
int file_index_find(struct file_index *index, const char *build_id, const char **path,
		    struct error *error);
/* For a file to which DWARF refers: returns the one whose path ends most like it, or NULL. */
const char *file_index_find_part(const struct file_index *index, const char *path);

#endif
