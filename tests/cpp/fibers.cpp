// A fiber waits without holding its thread, and however it ends, nothing of it is lost or left.
#include <exception>

#include "check.hpp"

struct YieldsInUnwinding {
    ~YieldsInUnwinding() { CHECK(rt_yield() == RT_OK && std::uncaught_exceptions() == 1); }
};

static void *throw_and_rethrow(void *arg) {
    CHECK(std::uncaught_exceptions() == 0 && !std::current_exception());
    try {
        try {
            YieldsInUnwinding local;
            throw arg;
        } catch (void *) {
            CHECK(rt_yield() == RT_OK);
            throw;
        }
    } catch (void *const &thrown) {
        CHECK(rt_sleep_wait(1'000'000) == RT_OK);
        return thrown;
    }
}

// C++ keeps the exceptions in flight by thread.
static void an_exception_stays_with_its_fiber(std::uint32_t flavor) {
    rt_options options{};
    options.size = sizeof options;
    options.flavor = flavor;
    rt_runtime *runtime;
    CHECK(rt_runtime_new(&options, &runtime) == RT_OK);
    try {
        throw 'h';
    } catch (char) {
        std::exception_ptr hosts = std::current_exception();
        rt_task *tasks[16];
        for (rt_task *&task : tasks) CHECK(rt_spawn_fiber(runtime, nullptr, throw_and_rethrow, &task, &task) == RT_OK);
        for (rt_task *&task : tasks) {
            void *value;
            CHECK(rt_join(task, RT_FOREVER, &value) == RT_OK && value == &task);
            rt_task_free(task);
        }
        CHECK(std::current_exception() == hosts);
    }
    rt_runtime_free(runtime);
}

static void park_fiber(Tracked, rt::cancellation_token started) {
    Tracked local;
    started.cancel();
    never().wait();
}

static void a_wait_suspends_only_the_fiber(rt::runtime &runtime) {
    auto [tx, rx] = rt::channel<Tracked>(1);
    std::vector<rt::join_handle<Tracked>> fibers;
    for (int i = 0; i < 8; i++) fibers.push_back(runtime.spawn_fiber([rx = rx] { return *rx.recv().wait(); }));
    auto sender = runtime.spawn_fiber([tx = tx](int count) {
        rt::yield().wait();
        std::int64_t start = rt_now();
        rt::sleep_for(1ms).wait();
        CHECK(rt_now() - start >= 1'000'000);
        for (int i = 0; i < count; i++) tx.send(rt::spawn([i] { return Tracked(i); }).join()).wait();
    }, 8);
    int sum = 0;
    for (auto &fiber : fibers) sum += *fiber.join().number;
    sender.join();
    CHECK(sum == 28);
}

static rt::task<> an_exception_reaches_the_join() {
    CHECK_THROWS(co_await rt::spawn_fiber([] { rt::yield().wait(), throw 7; }), int, e == 7)
    CHECK_THROWS(co_await rt::spawn_fiber_with({.stack_size = SIZE_MAX}, [] {}), rt::error, e.status() == RT_E_INVALID)
    CHECK_THROWS(never().wait(), rt::error, e.status() == RT_E_WOULD_DEADLOCK)
}

static rt::semaphore reports(0);

static void an_exception_that_nobody_takes_is_reported(rt::runtime &runtime) {
    runtime.spawn_fiber([] { throw 7; });
    reports.acquire().wait().forget();

    rt::cancellation_token started;
    auto fiber = runtime.spawn_fiber([started] {
        CHECK_THROWS(park_fiber(Tracked(), started), rt::cancelled, true)
        throw 7;
    });
    started.cancelled().wait();
    fiber.abort();
    CHECK_THROWS(fiber.join(), rt::cancelled, true)
    reports.acquire().wait().forget();
    CHECK(runtime.shutdown_for(1h) && reports.available_permits() == 0);
}

static void an_abort_unwinds_it_before_the_join_ends(rt::runtime &runtime) {
    for (bool starts : {false, true}) {
        rt::cancellation_token started;
        auto fiber = runtime.spawn_fiber(park_fiber, Tracked(), started);
        if (starts) started.cancelled().wait();
        // A wait that is not for the fiber's own runtime would run this one.
        rt::runtime newer({.current_thread = true});
        fiber.abort();
        CHECK_THROWS(fiber.join(), rt::cancelled, Tracked::alive == 0)
    }
}

// The fibers are at every stage: not yet spawned by their owners, queued, waiting and finished.
static void a_set_or_a_shutdown_leaves_nothing(rt::runtime &runtime) {
    runtime.block_on([]() -> rt::task<> {
        rt::task_set<> dropped;
        for (int i = 0; i < 60; i++) {
            rt::spawn_fiber([] { return Tracked(); });
            rt::spawn_fiber(park_fiber, Tracked(), rt::cancellation_token());
            dropped.add(rt::spawn_fiber(park_fiber, Tracked(), rt::cancellation_token()));
            if (i % 4 == 0) co_await rt::yield();
            if (i % 3 == 0) dropped.abort_all();
        }
    });
    auto kept = runtime.spawn_fiber(park_fiber, Tracked(), rt::cancellation_token());
    CHECK(runtime.shutdown_for(1h) && Tracked::alive == 0);
    CHECK_THROWS(kept.join(), rt::cancelled, true)
}

static void wait_any_takes_from_one_only(rt::runtime &runtime) {
    auto work = [] {
        auto [tx, rx] = rt::channel<Tracked>(1);
        rt::ticker ticker;
        auto receiving = rx.recv();
        CHECK(!rt::wait_any_for(1ms, receiving, ticker.tick()));
        ticker.set(1ms);
        CHECK(std::get<1>(rt::wait_any(receiving, ticker.tick())) == 1);
        CHECK(std::get<0>(rt::wait_any(tx.send(Tracked(3)))));
        CHECK(*std::get<1>(rt::wait_any(ticker.tick(), receiving)) == 3);
        CHECK_THROWS(rt::wait_any(receiving), rt::error, e.status() == RT_E_INVALID)

        rt::runtime ended({.current_thread = true});
        CHECK(ended.shutdown_for(1h));
        CHECK_THROWS(rt::wait_any(ticker.tick(), rt::lookup("127.0.0.1", 1, ended)), rt::error,
                     e.status() == RT_E_SHUTDOWN)
    };
    runtime.spawn_fiber(work).join();
    runtime.spawn_blocking(work).join();
}

static rt::task<> options_reach_every_kind_of_task() {
    auto is_low_and_named = [] {
        return rt::current_priority() == rt::priority::low &&
               rt::current_runtime().dump().find("chore") != std::string::npos;
    };
    CHECK(rt::current_priority() == rt::priority::normal);
    CHECK(co_await rt::spawn_with({.name = "chore", .priority = rt::priority::low}, is_low_and_named));
    CHECK(co_await rt::spawn_blocking_with({.name = "chore", .priority = rt::priority::low}, is_low_and_named));
    CHECK(co_await rt::spawn_fiber_with({.name = "chore", .priority = rt::priority::low}, is_low_and_named));
    CHECK(co_await rt::spawn_with({.priority = rt::priority::high}, []() -> rt::task<rt::priority> {
        co_return co_await rt::spawn(rt::current_priority);
    }) == rt::priority::high);
    // It would overflow the default stack.
    co_await rt::spawn_fiber_with({.stack_size = 2 << 20}, [] {
        volatile char large[1 << 20];
        for (std::size_t i = sizeof large; i > 0; i -= 1024) large[i - 1] = 1;
    });
}

int main() {
    rt::set_unhandled_exception_handler([](std::exception_ptr exception) {
        CHECK_THROWS(std::rethrow_exception(exception), int, e == 7)
        reports.add_permits(1);
    });
    RUN(a_wait_suspends_only_the_fiber);
    RUN(an_exception_reaches_the_join);
    RUN(an_exception_that_nobody_takes_is_reported);
    RUN(an_abort_unwinds_it_before_the_join_ends);
    RUN(a_set_or_a_shutdown_leaves_nothing);
    RUN(wait_any_takes_from_one_only);
    RUN(options_reach_every_kind_of_task);
    an_exception_stays_with_its_fiber(RT_FLAVOR_CURRENT_THREAD);
    an_exception_stays_with_its_fiber(RT_FLAVOR_MULTI_THREAD);
}
