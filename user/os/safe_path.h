/* SPDX-License-Identifier: MIT */
/*
 * Resolves a path that is about to be written, without following another user's symbolic link.
 *
 * A user who can put a link anywhere along such a path could otherwise make root write wherever
 * the link points. O_NOFOLLOW checks only the last part of a path, and a link can appear between an
 * lstat and an open. So this module opens one part at a time, relative to the descriptor of the
 * part before, and reads each link's owner and text through a descriptor of the link itself.
 *
 * A link is followed only if it belongs to root, to the effective user, or to `trusted_uid`. Pass 0
 * as `trusted_uid` to trust nobody else. The same rule applies to the path inside each link.
 */
#ifndef SPANBPF_OS_SAFE_PATH_H
#define SPANBPF_OS_SAFE_PATH_H

#include "base/error.h"

#include <limits.h>
#include <sys/stat.h>

/*
 * A file's directory and its name there, for openat, renameat and unlinkat. The name can become a
 * link at any time, so open it with O_NOFOLLOW or O_EXCL.
 *
 * There is one exception. If `status` describes a link, that link is the kernel's own, such as
 * /proc/self/fd/1, and stands for a file that is already open. Open it without O_NOFOLLOW.
 */
struct safe_path {
	int directory; /* an O_PATH descriptor, which the caller closes; -1 after a failure */
	char name[NAME_MAX + 1];
	struct stat status; /* of the file; all zeros if it does not exist yet */
};

/* The file need not exist. If its directory does not, this fails and leaves ENOENT in errno. */
int safe_path_resolve(struct safe_path *resolved, const char *path, uid_t trusted_uid,
		      struct error *error);

/*
 * Returns a descriptor that can read the directory, or -1. A missing directory is made with `mode`,
 * and its missing parents with 0755. As with `mkdir -p`, the target of a dangling link is not made.
 */
int safe_path_make_directory(const char *path, mode_t mode, uid_t trusted_uid, struct error *error);

#endif
