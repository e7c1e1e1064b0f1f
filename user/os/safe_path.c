/* SPDX-License-Identifier: MIT */
#include "os/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define LINKS_MAX 40 /* the kernel's own limit */
#define PROC_ROOT_INODE 1
#define PARENT_MODE 0755

struct walk {
	const char *action, *path; /* for messages */
	uid_t trusted_uid;
	bool makes_directories;
	mode_t mode;
	struct safe_path *at;	 /* the directory reached so far, and the part being looked at */
	char walked[PATH_MAX];	 /* the path of that directory, for messages */
	char rest[2 * PATH_MAX]; /* what follows that part: nothing, or a slash and more */
	size_t own_length; /* this much of the end of `rest` is from `path`, and not from a link */
	int links;
	struct error *error;
};

static int fail(const struct walk *walk, int number)
{
	errno = number;
	return error_from_errno(walk->error, "%s %s", walk->action, walk->path);
}

static void move_to(struct walk *walk, int directory)
{
	if (walk->at->directory >= 0)
		close(walk->at->directory);
	walk->at->directory = directory;
}

/* Makes `text` the next thing to walk. An absolute path starts again from the root. */
static int push_text(struct walk *walk, const char *text)
{
	size_t length = strlen(text), rest_bytes = strlen(walk->rest) + 1;
	int start;

	if (!length)
		return fail(walk, ENOENT);
	if (length >= PATH_MAX || length + rest_bytes > sizeof(walk->rest))
		return fail(walk, ENAMETOOLONG);
	memmove(walk->rest + length, walk->rest, rest_bytes);
	memcpy(walk->rest, text, length);
	if (text[0] != '/' && walk->at->directory >= 0)
		return 0;
	start = open(text[0] == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (start < 0)
		return fail(walk, errno);
	move_to(walk, start);
	snprintf(walk->walked, sizeof(walk->walked), "%s", text[0] == '/' ? "/" : "");
	return 0;
}

/* Moves the next part from `rest` to the name. A slash at the end counts as "/.". */
static int take_part(struct walk *walk)
{
	const char *part = walk->rest + strspn(walk->rest, "/");
	size_t length = strcspn(part, "/");

	if (length > NAME_MAX)
		return fail(walk, ENAMETOOLONG);
	snprintf(walk->at->name, sizeof(walk->at->name), "%.*s", length ? (int)length : 1,
		 length ? part : ".");
	memmove(walk->rest, part + length, strlen(part + length) + 1);
	return 0;
}

/* Opens the part itself, even if it is a link. Only O_DIRECTORY sets off an automount. */
static int open_part(const struct safe_path *at)
{
	int part = openat(at->directory, at->name, O_PATH | O_NOFOLLOW | O_CLOEXEC | O_DIRECTORY);

	if (part < 0 && errno == ENOTDIR)
		part = openat(at->directory, at->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	return part;
}

static int open_or_make_part(struct walk *walk)
{
	size_t rest_length = strlen(walk->rest);
	bool is_own = rest_length < walk->own_length;
	bool is_last = strspn(walk->rest, "/") == rest_length;
	int part = open_part(walk->at);

	if (is_own)
		walk->own_length = rest_length;
	if (part >= 0 || errno != ENOENT || !walk->makes_directories || !is_own)
		return part;
	if (mkdirat(walk->at->directory, walk->at->name, is_last ? walk->mode : PARENT_MODE) != 0 &&
	    errno != EEXIST)
		return -1;
	return open_part(walk->at);
}

static int check_owner(const struct walk *walk, uid_t owner)
{
	const struct passwd *user;
	char number[32];

	if (owner == 0 || owner == geteuid() || owner == walk->trusted_uid)
		return 0;
	user = getpwuid(owner);
	snprintf(number, sizeof(number), "user %u", owner);
	error_format(
		walk->error,
		"cannot %s %.300s: %.300s%s is a link that another user made (%s); remove it, or choose another place",
		walk->action, walk->path, walk->walked, walk->at->name,
		user ? user->pw_name : number);
	errno = EACCES;
	return -1;
}

/*
 * The links in /proc/PID and /proc/PID/fd are under that process's control. A process can have them
 * shown as root's by making itself undumpable, but /proc/PID still shows the real owner.
 */
static int check_process_link(const struct walk *walk)
{
	struct stat directory, parent;

	if (fstat(walk->at->directory, &directory) != 0 ||
	    fstatat(walk->at->directory, "..", &parent, 0) != 0)
		return fail(walk, errno);
	if (check_owner(walk, walk->at->status.st_uid) || check_owner(walk, directory.st_uid))
		return -1;
	return parent.st_ino == PROC_ROOT_INODE ? 0 : check_owner(walk, parent.st_uid);
}

/* Takes over `directory`, which is the result of opening the current part. */
static int enter(struct walk *walk, int directory)
{
	size_t length = strlen(walk->walked);

	if (directory < 0)
		return fail(walk, errno);
	move_to(walk, directory);
	snprintf(walk->walked + length, sizeof(walk->walked) - length, "%s/", walk->at->name);
	return 0;
}

/* The functions below return 1 when the walk has arrived, 0 to go on, or -1. */

static int follow_link(struct walk *walk, int link)
{
	struct safe_path *at = walk->at;
	struct statfs file_system;
	struct stat directory;
	char text[PATH_MAX];
	ssize_t length;

	if (fstatfs(link, &file_system) != 0 || fstat(at->directory, &directory) != 0)
		return fail(walk, errno);
	/* The text of such a link, as in "pipe:[7]", is no path. Only the kernel can follow it. */
	if (file_system.f_type == PROC_SUPER_MAGIC && directory.st_ino != PROC_ROOT_INODE) {
		if (check_process_link(walk))
			return -1;
		if (!walk->rest[0] && !walk->makes_directories)
			return 1;
		return enter(walk,
			     openat(at->directory, at->name, O_PATH | O_DIRECTORY | O_CLOEXEC));
	}
	/* No user makes /proc/self, though in a user namespace it seems to be a stranger's. */
	if (file_system.f_type != PROC_SUPER_MAGIC && check_owner(walk, at->status.st_uid))
		return -1;
	if (++walk->links > LINKS_MAX) {
		errno = ELOOP;
		return error_set(walk->error,
				 "cannot %s %s: its links lead nowhere; choose another name",
				 walk->action, walk->path);
	}
	length = readlinkat(link, "", text, sizeof(text) - 1);
	if (length < 0)
		return fail(walk, errno);
	text[length] = '\0';
	return push_text(walk, text);
}

static int step(struct walk *walk)
{
	struct safe_path *at = walk->at;
	bool is_file;
	int part, result;

	if (take_part(walk))
		return -1;
	is_file = !walk->rest[0] && !walk->makes_directories;
	at->status = (struct stat){ 0 };
	part = open_or_make_part(walk);
	if (part < 0)
		return errno == ENOENT && is_file ? 1 : fail(walk, errno);
	if (fstat(part, &at->status) != 0)
		result = fail(walk, errno);
	else if (S_ISLNK(at->status.st_mode))
		result = follow_link(walk, part);
	else if (is_file)
		result = 1;
	else if (!S_ISDIR(at->status.st_mode))
		result = fail(walk, ENOTDIR);
	else
		return enter(walk, part) ? -1 : !walk->rest[0];
	close(part);
	return result;
}

static int walk_path(struct walk *walk)
{
	int result;

	walk->at->directory = -1;
	walk->own_length = strlen(walk->path);
	result = push_text(walk, walk->path);
	while (result == 0)
		result = step(walk);
	if (result < 0)
		move_to(walk, -1);
	return result < 0 ? -1 : 0;
}

int safe_path_resolve(struct safe_path *resolved, const char *path, uid_t trusted_uid,
		      struct error *error)
{
	struct walk walk = { .action = "write",
			     .path = path,
			     .trusted_uid = trusted_uid,
			     .at = resolved,
			     .error = error };

	return walk_path(&walk);
}

int safe_path_make_directory(const char *path, mode_t mode, uid_t trusted_uid, struct error *error)
{
	struct safe_path at;
	struct walk walk = { .action = "make the directory",
			     .path = path,
			     .trusted_uid = trusted_uid,
			     .makes_directories = true,
			     .mode = mode,
			     .at = &at,
			     .error = error };
	int directory;

	if (walk_path(&walk))
		return -1;
	directory = openat(at.directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0)
		fail(&walk, errno);
	close(at.directory);
	return directory;
}
