// SPDX-License-Identifier: MIT
// A coroutine's span begins on the main thread and ends on another, with no fiber macros.
#include <spanbpf.h>

#include <coroutine>
#include <thread>

struct task {
	struct promise_type : std::suspend_never {
		task get_return_object()
		{
			return { std::coroutine_handle<promise_type>::from_promise(*this) };
		}
		std::suspend_never initial_suspend()
		{
			return *this;
		}
		std::suspend_never final_suspend() noexcept
		{
			return *this;
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
		}
	};
	std::coroutine_handle<> handle;
};

static task request()
{
	SPANBPF_SPAN("request");
	co_await std::suspend_always{};
}

int main()
{
	task started = request();

	std::thread([&] {
		SPANBPF_SPAN("worker");
		started.handle.resume();
	}).join();
	for (int call = 0; call < 5; call++) {
		SPANBPF_SPAN("later");
	}
}
