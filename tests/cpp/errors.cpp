// No exception is lost, and any wait can give an error code in its place.
#include <sys/resource.h>
#include <unistd.h>

#include "check.hpp"

static void fail() { throw std::runtime_error("on purpose"); }

static void an_exception_that_nobody_takes_is_printed() {
    int ends[2], saved = dup(2);
    CHECK(pipe(ends) == 0 && dup2(ends[1], 2) == 2);
    {
        rt::runtime runtime;
        for (auto task = runtime.spawn(fail); !task.is_finished();) std::this_thread::yield();
    }
    CHECK(dup2(saved, 2) == 2 && close(saved) == 0 && close(ends[1]) == 0);
    char text[200] = "";
    CHECK(read(ends[0], text, sizeof text - 1) > 0 && close(ends[0]) == 0);
    CHECK(std::string(text) == "rt: a task ended with an exception that nobody took: on purpose\n");
}

static rt::semaphore reports(0);

static void the_handler_gets_each_once_and_no_other(rt::runtime &runtime) {
    runtime.block_on([]() -> rt::task<> {
        rt::spawn(fail);
        rt::spawn_blocking(fail);
        (co_await reports.acquire(2)).forget();

        rt::task_set<> set;
        auto failed = rt::spawn(fail);
        while (!failed.is_finished()) co_await rt::yield();
        set.add(std::move(failed));
        co_await set.shutdown();
        (co_await reports.acquire()).forget();

        CHECK_THROWS(co_await rt::spawn(fail), std::runtime_error, true)
        auto cancelled = rt::spawn([] { throw rt::cancelled(); });
        while (!cancelled.is_finished()) co_await rt::yield();
    });
    CHECK(runtime.shutdown_for(1h) && reports.available_permits() == 0);
}

static rt::task<Tracked> give() { co_return Tracked(4); }

static rt::task<> any_future_gives_a_code() {
    auto value = co_await rt::as_result(give());
    CHECK(value && !value.error() && *value->number == 4 && *std::move(value) == 4);

    rt::semaphore closed(0);
    closed.close();
    auto permit = co_await rt::as_result(rt::timeout(1h, closed.acquire()));
    CHECK(!permit && permit.error() == rt::status_code(RT_E_CLOSED));
    CHECK(permit.error().message() == rt_status_message(RT_E_CLOSED));
    CHECK_THROWS((void)*permit, std::system_error, e.code() == permit.error())

    auto task = rt::spawn(never());
    CHECK(!co_await rt::timeout(1ms, rt::as_result(task)));
    task.abort();
    CHECK((co_await rt::as_result(task)).error() == rt::status_code(RT_E_CANCELLED));
    CHECK_THROWS((void)co_await rt::as_result(rt::spawn(fail)), std::runtime_error, true)
}

static void a_call_gives_a_code(rt::runtime &runtime) {
    auto first = rt::as_result([&] { return rt::tcp_listener("127.0.0.1", 0, runtime); });
    auto second = rt::as_result([&] { return rt::tcp_listener("127.0.0.1", first->local_address().port, runtime); });
    CHECK(second.error() == std::errc::address_in_use);
    CHECK(rt::as_result([&] { return runtime.block_on([] { return 1; }); }).value_or(0) == 1);

    CHECK(runtime.shutdown_for(1h));
    auto late = rt::runtime().block_on(rt::as_result(rt::tcp_stream::connect("127.0.0.1", 1, runtime)));
    CHECK(late.error() == rt::status_code(RT_E_SHUTDOWN));
}

static rt::task<> a_listener_survives_a_lack_of_descriptors() {
    rt::tcp_listener listener("127.0.0.1", 0);
    auto connect = [port = listener.local_address().port] { return rt::tcp_stream::connect("127.0.0.1", port); };
    auto first = co_await connect();
    auto second = co_await connect();
    // Valgrind only pretends to lower the limit, and closes the connection that exceeds it.
    rlimit before, none;
    CHECK(getrlimit(RLIMIT_NOFILE, &before) == 0);
    none = {0, before.rlim_max};
    CHECK(setrlimit(RLIMIT_NOFILE, &none) == 0);
    auto refused = co_await rt::as_result(listener.accept());
    CHECK(setrlimit(RLIMIT_NOFILE, &before) == 0);
    CHECK(refused.error() == std::errc::too_many_files_open);
    CHECK(co_await rt::as_result(listener.accept()));
}

int main() {
    an_exception_that_nobody_takes_is_printed();
    rt::set_unhandled_exception_handler([](std::exception_ptr exception) {
        CHECK_THROWS(std::rethrow_exception(exception), std::runtime_error, e.what() == std::string("on purpose"))
        reports.add_permits(1);
    });
    RUN(the_handler_gets_each_once_and_no_other);
    RUN(any_future_gives_a_code);
    RUN(a_call_gives_a_code);
    RUN(a_listener_survives_a_lack_of_descriptors);
}
