/* SPDX-License-Identifier: MIT */
#include "os/held_files.h"

#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct held_file {
	/* The mount matters: one directory leads to different files in two mount namespaces. */
	struct {
		uint64_t mount, device_major, device_minor, inode;
	} key;
	int descriptor;
	size_t holders;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *by_key, *by_descriptor;

static int compare_keys(const void *one, const void *other)
{
	const struct held_file *left = one, *right = other;

	return memcmp(&left->key, &right->key, sizeof(left->key));
}

static int compare_descriptors(const void *one, const void *other)
{
	const struct held_file *left = one, *right = other;

	return left->descriptor - right->descriptor;
}

/* Without memory, the descriptor is simply not shared. */
static void remember(const struct held_file *wanted)
{
	struct held_file *file = malloc(sizeof(*file));

	if (!file)
		return;
	*file = *wanted;
	if (tsearch(file, &by_key, compare_keys) &&
	    tsearch(file, &by_descriptor, compare_descriptors))
		return;
	tdelete(file, &by_key, compare_keys);
	free(file);
}

int held_file_add(int descriptor)
{
	struct held_file wanted = { .descriptor = descriptor, .holders = 1 }, **found;
	struct statx status;

	if (descriptor < 0 ||
	    statx(descriptor, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) != 0)
		return descriptor;
	wanted.key.mount = status.stx_mnt_id;
	wanted.key.device_major = status.stx_dev_major;
	wanted.key.device_minor = status.stx_dev_minor;
	wanted.key.inode = status.stx_ino;

	pthread_mutex_lock(&lock);
	found = tfind(&wanted, &by_key, compare_keys);
	if (found) {
		close(descriptor);
		descriptor = (*found)->descriptor;
		(*found)->holders++;
	} else {
		remember(&wanted);
	}
	pthread_mutex_unlock(&lock);
	return descriptor;
}

void held_file_drop(int descriptor)
{
	struct held_file wanted = { .descriptor = descriptor }, **found, *file;
	bool is_last;

	if (descriptor < 0)
		return;
	pthread_mutex_lock(&lock);
	found = tfind(&wanted, &by_descriptor, compare_descriptors);
	file = found ? *found : NULL;
	is_last = !file || --file->holders == 0;
	if (file && is_last) {
		tdelete(file, &by_key, compare_keys);
		tdelete(file, &by_descriptor, compare_descriptors);
		free(file);
	}
	pthread_mutex_unlock(&lock);
	if (is_last)
		close(descriptor);
}
