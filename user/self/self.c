/* SPDX-License-Identifier: MIT */
/* The functions of spanbpf/self.h, and SPANBPF_OUTPUT. */
#include "self/own_profile.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <spanbpf/self.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct own_profile *profile; /* or NULL */
static bool is_on;
static char *output_path; /* absolute; NULL unless a file is due at exit */

/* Returns the thread's state of cancellation, which the end needs. */
static int begin(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_mutex_lock(&lock);
	return state;
}

static void end(int state)
{
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(state, NULL);
}

static int start(struct error *error)
{
	if (is_on)
		return 0;
	own_profile_free(profile);
	profile = own_profile_start(error);
	is_on = profile != NULL;
	return is_on ? 0 : -1;
}

/* The program's own locale may write a comma for a decimal point. */
static int write_profile(FILE *out, struct error *error)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), own = uselocale(plain);
	int result = own_profile_write(profile, out, error);

	uselocale(own);
	if (plain)
		freelocale(plain);
	return result;
}

int spanbpf_self_start(void)
{
	struct error ignored; /* errno says why */
	int state = begin(), result = start(&ignored);

	end(state);
	return result;
}

char *spanbpf_self_json(void)
{
	struct error ignored; /* only memory can be lacking */
	int state = begin(), failed = 1;
	char *text = NULL;
	size_t size;
	FILE *out = profile ? open_memstream(&text, &size) : NULL;

	if (out) {
		failed = write_profile(out, &ignored) || ferror(out);
		failed |= fclose(out);
	}
	if (failed) {
		free(text);
		errno = profile ? ENOMEM : EINVAL;
	}
	end(state);
	return failed ? NULL : text;
}

/* Under SPANBPF_OUTPUT, the profile goes on until the exit. */
void spanbpf_self_stop(void)
{
	int state = begin();

	if (is_on && !output_path) {
		own_profile_stop(profile);
		is_on = false;
	}
	end(state);
}

/* The profile is the parent's, and another thread may have been changing it. */
static void forget_in_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	profile = NULL;
	is_on = false;
	output_path = NULL;
}

static void complain(const struct error *error)
{
	dprintf(STDERR_FILENO, "spanbpf: SPANBPF_OUTPUT: %s\n", error->message);
}

/* The path must outlast a change of directory. In it, %p stands for the PID. */
static int plan_output(const char *name, struct error *error)
{
	const char *marker = strstr(name, "%p");
	char directory[PATH_MAX] = "", pid[16] = "";

	if (name[0] != '/' && !getcwd(directory, sizeof(directory)))
		return error_from_errno(error, "find the current directory");
	if (marker)
		snprintf(pid, sizeof(pid), "%d", getpid());
	if (start(error))
		return -1;
	if (asprintf(&output_path, "%s%s%.*s%s%s", directory, directory[0] ? "/" : "",
		     marker ? (int)(marker - name) : INT_MAX, name, pid,
		     marker ? marker + 2 : "") >= 0)
		return 0;
	output_path = NULL;
	return error_no_memory(error);
}

/* secure_getenv gives nothing in a set-user-ID program. */
static __attribute__((constructor(102))) void before_main(void)
{
	const char *name = secure_getenv("SPANBPF_OUTPUT");
	int saved_errno = errno;
	struct error error;

	pthread_atfork(NULL, NULL, forget_in_child);
	if (name && name[0] && plan_output(name, &error))
		complain(&error);
	errno = saved_errno;
}

static int write_output(struct error *error)
{
	FILE *out = fopen(output_path, "we");
	int result = out ? write_profile(out, error) : -1;
	bool is_written = out && !ferror(out);

	if (out && fclose(out) != 0)
		is_written = false;
	return is_written ? result : error_from_errno(error, "write %s", output_path);
}

static __attribute__((destructor(102))) void after_main(void)
{
	struct error error;
	int state;

	if (!output_path)
		return;
	state = begin();
	if (write_output(&error))
		complain(&error);
	end(state);
}
