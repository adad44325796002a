// Spawning, joining, aborting and exceptions.
#include "check.hpp"

template <class T> static rt::task<T> give(T value) {
    co_await rt::yield();
    co_return value;
}

static rt::task<int> throw_tracked() {
    co_await rt::yield();
    throw std::make_shared<Tracked>(7);
}

using Thrown = std::shared_ptr<Tracked>;

template <class T> static void round_trip(rt::runtime &runtime, T value) {
    CHECK(runtime.block_on(give(value)) == value);
    runtime.spawn(give(value)); // nobody takes this one
}

static void values_of_any_type_come_back(rt::runtime &runtime) {
    for (std::int64_t number : {INT64_MIN, std::int64_t(-1), std::int64_t(0), std::int64_t(1), INT64_MAX}) {
        round_trip(runtime, number);
    }
    round_trip(runtime, -1);
    round_trip(runtime, false);
    round_trip(runtime, -0.5);
    round_trip(runtime, &runtime);
    round_trip(runtime, std::string(100, 'x'));
    round_trip(runtime, std::optional<int>());
    CHECK(runtime.block_on(give(Tracked(3))) == 3);
}

static rt::task<> an_exception_is_rethrown_at_the_join_or_dropped() {
    CHECK_THROWS(co_await throw_tracked(), Thrown, *e == 7)
    CHECK_THROWS(co_await rt::spawn(throw_tracked()), Thrown, *e == 7)
    CHECK_THROWS(co_await rt::spawn([] { throw 1; }), int, e == 1)
    CHECK_THROWS(co_await rt::spawn_blocking([] { throw 2; }), int, e == 2)
    auto unjoined = rt::spawn(throw_tracked());
    while (!unjoined.is_finished()) co_await rt::yield();
}

static void a_move_that_throws_reaches_the_join(rt::runtime &runtime) {
    struct Immovable {
        Immovable() = default;
        Immovable(Immovable &&) { throw 3; }
    };
    CHECK_THROWS(runtime.block_on([] { return Immovable(); }), int, e == 3)
}

static rt::task<> a_lambda_and_its_arguments_live_as_long_as_the_task() {
    rt::cancellation_token go;
    auto task = rt::spawn(
        [go, captured = Tracked(1)](const Tracked &argument) -> rt::task<bool> {
            co_await go.cancelled();
            co_return captured == 1 && argument == 2;
        },
        Tracked(2));
    go.cancel();
    CHECK(co_await task);
    CHECK(Tracked::alive == 0);
    CHECK(co_await rt::spawn_blocking([](Tracked moved) { return moved; }, Tracked(4)) == 4);
}

static rt::task<> parameters_are_destroyed_before_the_join() {
    auto keep = [](Tracked) -> rt::task<> { co_return; };
    auto task = rt::spawn(keep(Tracked()));
    co_await task;
    CHECK(Tracked::alive == 0);
    CHECK_THROWS(co_await task, rt::error, e.status() == RT_E_INVALID)
}

static rt::task<> nest(std::vector<int> &destroyed, int depth, rt::cancellation_token started) {
    std::shared_ptr<void> local(nullptr, [&destroyed, depth](void *) { destroyed.push_back(depth); });
    if (depth > 0) co_await nest(destroyed, depth - 1, started);
    else co_await rt::timeout(1h, park(started));
}

static rt::task<> an_abort_destroys_the_frames_from_the_inside() {
    std::vector<int> destroyed;
    rt::cancellation_token started;
    auto task = rt::spawn(nest(destroyed, 2, started));
    co_await started.cancelled();
    task.abort();
    CHECK_THROWS(co_await task, rt::cancelled, e.status() == RT_E_CANCELLED)
    CHECK(Tracked::alive == 0 && destroyed == std::vector{0, 1, 2});
}

static rt::task<> a_dropped_handle_detaches() {
    rt::cancellation_token go, done;
    rt::spawn([=]() -> rt::task<> {
        co_await go.cancelled();
        done.cancel();
    });
    go.cancel();
    co_await done.cancelled();
}

static rt::task<> a_task_is_lazy_and_is_awaited_once() {
    { auto unstarted = give(Tracked()); }
    CHECK(Tracked::alive == 0);
    auto task = give(1);
    CHECK(co_await task == 1);
    CHECK_THROWS(co_await task, rt::error, e.status() == RT_E_INVALID)
}

static void shutdown_cancels_and_refuses(rt::runtime &runtime) {
    rt::cancellation_token started;
    auto task = runtime.spawn(park(started));
    CHECK(!task.join_for(1ms));
    runtime.block_on(started.cancelled());
    CHECK(runtime.shutdown_for(1h) && Tracked::alive == 0);
    CHECK_THROWS(task.join(), rt::cancelled, true)
    CHECK_THROWS(runtime.spawn(give(Tracked())), rt::error, e.status() == RT_E_SHUTDOWN)
}

static bool says(const rt::error &error, rt_status status, const char *words) {
    return error.status() == status && std::string(error.what()).find(words) != std::string::npos;
}

static void bad_input_is_named(rt::runtime &runtime) {
    auto task = runtime.spawn(give(1));
    task.join();
    CHECK_THROWS(task.join(), rt::error, says(e, RT_E_INVALID, "already joined"))
    CHECK_THROWS(rt::join_handle<>().join(), rt::error, says(e, RT_E_INVALID, "moved from"))
    CHECK_THROWS(rt::channel<int>(0), rt::error, says(e, RT_E_INVALID, "capacity"))
}

static rt::task<> a_task_cannot_block_and_a_job_can() {
    CHECK_THROWS(rt::current_runtime().block_on([] { std::abort(); }), rt::error, says(e, RT_E_WOULD_DEADLOCK, "co_await"))
    CHECK_THROWS(rt::spawn(never()).join(), rt::error, says(e, RT_E_WOULD_DEADLOCK, "co_await"))
    CHECK(co_await rt::spawn_blocking([] { return rt::current_runtime().block_on(give(5)); }) == 5);
}

static void outside_a_task_the_error_names_the_fix(rt::runtime &) {
    CHECK_THROWS(rt::spawn(give(1)), rt::error, std::string(e.what()).find("block_on") != std::string::npos)
}

// GCC 12 lays these frames out wrongly, since they declare no variable.
static rt::task<int> branch(bool which) {
    if (co_await give(which)) co_return 1;
    switch (co_await give(2L)) {
    case 2: co_return 2;
    default: co_return 0;
    }
}

static rt::task<> spin(Tracked, rt::cancellation_token started) {
    while (co_await give(true)) started.cancel();
}

static rt::task<> a_coroutine_may_await_only_in_conditions() {
    CHECK(co_await branch(true) == 1);
    CHECK(co_await branch(false) == 2);
    rt::cancellation_token started;
    auto task = rt::spawn(spin(Tracked(), started));
    co_await started.cancelled();
    task.abort();
    CHECK_THROWS(co_await task, rt::cancelled, Tracked::alive == 0)
}

static rt::task<> a_set_joins_in_order_of_completion() {
    rt::task_set<int> set;
    rt::cancellation_token go;
    set.spawn([go]() -> rt::task<int> {
        co_await go.cancelled();
        co_return co_await throw_tracked();
    });
    set.add(rt::spawn_blocking([] { return 2; }));
    CHECK(set.size() == 2);
    CHECK(co_await set.join_next() == 2);
    go.cancel();
    CHECK_THROWS(co_await set.join_next(), Thrown, *e == 7)
    CHECK(co_await set.join_next() == std::nullopt);
}

static rt::task<> a_set_shuts_down_or_aborts_its_tasks() {
    rt::task_set<> set;
    rt::cancellation_token thrown, started;
    set.spawn([thrown] {
        thrown.cancel();
        throw std::make_shared<Tracked>();
    });
    set.spawn(park(started));
    co_await rt::when_all(thrown.cancelled(), started.cancelled());
    co_await set.shutdown();
    CHECK(set.empty() && Tracked::alive == 0);

    set.spawn([](Tracked) { return never(); }, Tracked());
    set = {};
    while (Tracked::alive > 0) co_await rt::yield();
}

static void a_stuck_poll_is_reported() {
    static std::atomic<bool> reported;
    rt::options options;
    options.on_stall = [](void *flag, const rt_task_info *) { *static_cast<std::atomic<bool> *>(flag) = true; };
    options.stall_arg = &reported;
    options.stall_threshold = 1ms;
    rt::runtime runtime(options);
    runtime.block_on([&] {
        while (!reported) std::this_thread::sleep_for(1ms);
        CHECK(runtime.metrics().alive_tasks == 1);
        CHECK(runtime.dump().find("running") != std::string::npos);
    });
}

static void reports_show_a_task_s_name(rt::runtime &runtime) {
    rt::cancellation_token started;
    auto parked = runtime.spawn_named("idle " + std::to_string(7), park, started);
    started.cancelled().wait();
    CHECK(runtime.dump().find("\"idle 7\"") != std::string::npos && parked.id() != 0);
    CHECK(runtime.block_on([]() -> rt::task<bool> {
        co_await rt::spawn_named("child", rt::yield());
        co_return co_await rt::spawn_blocking_named("job", [] {
            return rt::current_runtime().dump().find("\"job\"") != std::string::npos;
        });
    }));
    CHECK_THROWS(runtime.spawn_named(std::string("a\0b", 3), [] {}), rt::error, e.status() == RT_E_INVALID);
    CHECK_THROWS(runtime.spawn_named("\xff", [](Tracked) {}, Tracked()), rt::error, e.status() == RT_E_INVALID);
}

static void a_profile_has_a_row_for_a_label(rt::runtime &runtime) {
    rt_profile *profile;
    char *text;
    CHECK(rt_profile_start(runtime.native_handle(), &profile) == RT_OK);
    runtime.block_on([]() -> rt::task<> {
        co_await rt::spawn([]() -> rt::task<> {
            rt::set_label("GET /a");
            co_await rt::yield();
        });
    });
    CHECK(rt_profile_stop(profile, &text) == RT_OK);
    CHECK(std::string(text).find("\"GET /a\"") != std::string::npos);
    rt_text_free(text);
    rt_profile_free(profile);
    CHECK_THROWS(rt::set_label("\xff"), rt::error, e.status() == RT_E_INVALID);
}

static rt::task<int> after_two_yields(Tracked value) {
    co_await rt::yield();
    co_await rt::yield();
    co_return *value.number;
}

static rt::task<int> nest(rt::task<int> inner) { co_return co_await inner; }

static rt::task<> a_coroutine_may_be_spawned_half_way_but_only_once() {
    for (bool aborts : {false, true}) {
        rt::task<int> begun = nest(aborts ? nest([]() -> rt::task<int> {
            Tracked local;
            co_await never();
            co_return 0;
        }()) : after_two_yields(Tracked(7)));
        auto first = co_await rt::when_any(begun, rt::yield());
        CHECK(first.index() == 1);
        auto handle = rt::spawn(std::move(begun));
        CHECK_THROWS(rt::spawn(std::move(begun)), rt::error, e.status() == RT_E_INVALID);
        if (aborts) {
            handle.abort();
            CHECK_THROWS(co_await handle, rt::cancelled, true);
        } else {
            int value = co_await handle;
            CHECK(value == 7);
        }
        CHECK(Tracked::alive == 0);
    }
}

int main() {
    a_stuck_poll_is_reported();
    RUN(values_of_any_type_come_back);
    RUN(an_exception_is_rethrown_at_the_join_or_dropped);
    RUN(a_move_that_throws_reaches_the_join);
    RUN(a_lambda_and_its_arguments_live_as_long_as_the_task);
    RUN(parameters_are_destroyed_before_the_join);
    RUN(an_abort_destroys_the_frames_from_the_inside);
    RUN(reports_show_a_task_s_name);
    RUN(a_profile_has_a_row_for_a_label);
    RUN(a_coroutine_may_be_spawned_half_way_but_only_once);
    RUN(a_dropped_handle_detaches);
    RUN(a_task_is_lazy_and_is_awaited_once);
    RUN(shutdown_cancels_and_refuses);
    RUN(bad_input_is_named);
    RUN(a_task_cannot_block_and_a_job_can);
    RUN(outside_a_task_the_error_names_the_fix);
    RUN(a_coroutine_may_await_only_in_conditions);
    RUN(a_set_joins_in_order_of_completion);
    RUN(a_set_shuts_down_or_aborts_its_tasks);
}
