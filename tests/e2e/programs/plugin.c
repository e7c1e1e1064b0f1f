/* SPDX-License-Identifier: MIT */
/* A plugin, and with HOST the program that loads it twice. Each has its own static runtime. */
#include <dlfcn.h>
#include <spanbpf.h>

#ifdef HOST
int main(int argc, char **argv)
{
	SPANBPF_SPAN("host");
	for (int round = 0; argc == 2 && round < 2; round++) {
		void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);

		if (!plugin)
			return 1;
		((void (*)(void))dlsym(plugin, "plugin_work"))();
		dlclose(plugin);
	}
}
#else
void plugin_work(void);

void plugin_work(void)
{
	SPANBPF_FUNC();
	SPANBPF_SPAN_DYNAMIC("inside");
}
#endif
