/* SPDX-License-Identifier: MIT */
#include "collect/tracee/runtime_file.h"

#include "base/key_table.h"
#include "code/files/code_file.h"
#include "os/held_files.h"
#include "os/mapped_file.h"

#include <fcntl.h>
#include <spanbpf/key.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Any change to a file changes its ctime, and its owner cannot set that back. */
struct file_version {
	uint64_t device, inode, bytes, ctime_seconds, ctime_nanos;
};

struct cached_probes {
	struct file_version version;
	struct probe_offsets offsets;
};

struct probe_cache {
	KEYED_ARRAY(struct cached_probes) files; /* by a hash of the device and inode */
};

struct probe_cache *probe_cache_new(struct error *error)
{
	struct probe_cache *cache = calloc(1, sizeof(*cache));

	if (!cache)
		(void)error_no_memory(error);
	return cache;
}

void probe_cache_free(struct probe_cache *cache)
{
	if (cache)
		keyed_array_release(&cache->files);
	free(cache);
}

/* Returns 1, or 0 if the file has no probes, or -1. */
static int find_probes(struct runtime_file *file, struct probe_cache *cache, struct error *error)
{
	struct helper helper = helper_for_tables(NULL);
	struct cached_probes *cached;
	struct file_version version;
	struct stat status;
	int found;

	if (fstat(file->descriptor, &status) != 0)
		return error_from_errno(error, "look at it");
	version = (struct file_version){ status.st_dev, status.st_ino, (uint64_t)status.st_size,
					 (uint64_t)status.st_ctim.tv_sec,
					 (uint64_t)status.st_ctim.tv_nsec };
	cached = keyed_array_at(&cache->files, path_key(version.device, version.inode), error);
	if (!cached)
		return -1;
	if (memcmp(&cached->version, &version, sizeof(version)) == 0) {
		file->offsets = cached->offsets;
		return 1;
	}
	found = code_file_find_probes(file->descriptor, &helper, &file->offsets, error);
	helper_stop(&helper);
	if (found > 0)
		*cached = (struct cached_probes){ version, file->offsets };
	return found;
}

int runtime_file_open(struct runtime_file *file, const struct process_handle *process,
		      const struct mapping_list *mappings, uint64_t semaphores_address,
		      struct probe_cache *cache, struct error *error)
{
	const struct mapping *mapping = mappings->items, *end = mapping + mappings->count;
	int found;

	while (mapping < end &&
	       semaphores_address - mapping->start >= mapping->end - mapping->start)
		mapping++;
	if (mapping == end)
		return 0;
	file->descriptor = held_file_add(process_open_mapping(process, mapping, O_RDONLY));
	if (file->descriptor < 0)
		return error_from_errno(error, "open the runtime of process %d", process->pid);
	found = find_probes(file, cache, error);
	if (found > 0)
		return 1;
	runtime_file_close(file);
	if (found < 0)
		return error_prefix(error, "%s", mapping->name);
	return error_set(error,
			 "%s has lost its probes; keep the section .note.stapsdt when you strip it",
			 mapping->name);
}

void runtime_file_close(struct runtime_file *file)
{
	held_file_drop(file->descriptor);
	file->descriptor = -1;
}

static bool maps_a_runtime(const struct process_handle *process,
			   const struct mapping_list *mappings)
{
	struct helper helper = helper_for_tables(NULL);
	struct probe_offsets offsets;
	struct error ignored;
	bool found = false;

	for (size_t index = 0; !found && index < mappings->count; index++) {
		const struct mapping *mapping = &mappings->items[index];
		int file = mapping->executable && mapping->inode
				   ? process_open_mapping(process, mapping, O_RDONLY)
				   : -1;

		if (file < 0)
			continue;
		found = code_file_find_probes(file, &helper, &offsets, &ignored) > 0;
		close(file);
	}
	helper_stop(&helper);
	return found;
}

int runtime_file_explain_absence(const struct process_id *id, struct error *error)
{
	struct mapping_list mappings = { 0 };
	struct process_handle process;

	if (process_open_id(&process, id, error) == 0 &&
	    mapping_list_require(&mappings, &process, error) == 0)
		error_format(
			error, "process %d (%s) %s", process.pid, process.command,
			maps_a_runtime(&process, &mappings)
				? "has spans but no arena: it had no memory for one, or is a child under SPANBPF_CHILDREN=off; restart it"
				: "has no spans; mark code with SPANBPF_SPAN and link libspanbpf, without -DSPANBPF_DISABLE, or profile it as it is with --func or --stacks");
	mapping_list_release(&mappings);
	process_close(&process);
	return -1;
}
