/* SPDX-License-Identifier: MIT */
/* Marked with Tracy's C++ macros. */
#include <mutex>
#include <stdexcept>
#include <string>
#include <tracy/Tracy.hpp>

static TracyLockable(std::mutex, lock);

static void fail()
{
	ZoneScopedNC("throws", tracy::Color::Red);
	throw std::runtime_error("expected");
}

static void step(int number)
{
	ZoneScoped;
	ZoneValue(number);
	const std::lock_guard<LockableBase(std::mutex)> held(lock);
	LockMark(lock);
	ZoneNamedN(odd, "odd", number % 2 == 1);
	const std::string name = "table " + std::to_string(number / 5);
	ZoneTransientN(table, name.c_str(), true);
	ZoneTextV(table, name.data(), name.size());
	try {
		fail();
	} catch (const std::runtime_error &error) {
		TracyMessageL(error.what());
	}
}

int main()
{
	tracy::SetThreadName("main");
	for (int number = 0; number < 10; number++) {
		step(number);
		FrameMark;
	}
}
