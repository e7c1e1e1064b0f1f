/* SPDX-License-Identifier: MIT */
/* C++ with no spans: names as people write them, and exceptions through probed functions. */
#include <cstdio>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <unistd.h>

#define WHOLE __attribute__((noinline))

static volatile int sink;

namespace shop
{
struct Lock {
	WHOLE ~Lock()
	{
		sink = sink + 1;
	}
};

template <typename Key> struct Table {
	WHOLE std::string find(Key key) const
	{
		Lock lock;

		if (key % 2)
			throw std::out_of_range("odd");
		return "even";
	}
	WHOLE bool operator<(int number) const
	{
		return sink < number;
	}
};

template <typename Key> WHOLE int order(Key key)
{
	Lock lock;

	return static_cast<int>(Table<Key>().find(key).size());
}

WHOLE int price(int count)
{
	return sink + count;
}

WHOLE int price(const char *name, int count)
{
	return sink + name[0] + count;
}

WHOLE void serve(int number)
{
	try {
		sink = order(number);
	} catch (const std::out_of_range &) {
		usleep(10000);
	}
}

WHOLE void *quit(void *)
{
	Lock lock;

	pthread_exit(nullptr);
}
} // namespace shop

int main(int argc, char **argv)
{
	pthread_t thread;

	for (int number = 0; number < 10; number++)
		shop::serve(number * argc);
	sink = shop::price(argc) + shop::price(argv[0], argc) + (shop::Table<long>() < argc);
	pthread_create(&thread, nullptr, shop::quit, nullptr);
	pthread_join(thread, nullptr);
	std::printf("%d\n", sink);
}
