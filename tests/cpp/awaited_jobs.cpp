// A frame outlives the started job that it awaits, however the frame is cancelled.
#include "check.hpp"

struct Gate {
    rt::cancellation_token started, open;
};

// The job reads a local of this frame, and one of the caller's, once the gate opens.
static rt::task<> lend(Gate gate, const Tracked &outer, bool wrapped) {
    Tracked local(1);
    auto job = rt::spawn_blocking([&, gate] {
        gate.started.cancel();
        gate.open.cancelled().wait();
        CHECK(Tracked::alive == 2 && local == 1 && outer == 2);
    });
    if (wrapped) co_await rt::timeout(1h, rt::when_all(job, never()));
    else co_await job;
}

static rt::task<> call_lend(Gate gate, bool wrapped) {
    Tracked outer(2);
    co_await lend(gate, outer, wrapped);
}

static void an_abort_waits_for_the_job(rt::runtime &runtime) {
    for (bool wrapped : {false, true}) {
        for (bool from_a_task : {false, true}) {
            Gate gate;
            auto task = wrapped ? runtime.spawn(call_lend, gate, true) : runtime.spawn(call_lend(gate, false));
            runtime.block_on(gate.started.cancelled());
            task.abort();
            CHECK(!task.join_for(5ms) && !task.is_finished());
            auto open_and_join = [&] { return rt::when_all(task, rt::spawn([gate] { gate.open.cancel(); })); };
            if (from_a_task) CHECK_THROWS(runtime.block_on(open_and_join), rt::cancelled, Tracked::alive == 0)
            else CHECK_THROWS((gate.open.cancel(), task.join()), rt::cancelled, Tracked::alive == 0)
        }
    }
}

static void a_shutdown_waits_for_the_job(rt::runtime &runtime) {
    Gate gate;
    auto task = runtime.spawn(call_lend(gate, false));
    runtime.block_on(gate.started.cancelled());
    CHECK(!runtime.shutdown_for(5ms));
    gate.open.cancel();
    CHECK(runtime.shutdown_for(1h) && Tracked::alive == 0);
    CHECK_THROWS(task.join(), rt::cancelled, true)
}

static rt::task<> throw_after(rt::cancellation_token go) {
    co_await go.cancelled();
    throw 1;
}

// Shows that `combined` does not end until the gate opens.
static rt::task<> wait_through(Gate gate, auto &combined) {
    auto first = co_await rt::when_any(combined, gate.started.cancelled());
    CHECK(first.index() == 1);
    CHECK(!co_await rt::timeout(5ms, combined));
    gate.open.cancel();
}

static rt::task<> a_loser_is_waited_for() {
    {
        Gate gate;
        auto any = rt::when_any(call_lend(gate, false), gate.started.cancelled());
        co_await wait_through(gate, any);
        CHECK((co_await any).index() == 1);
    }
    {
        Gate gate;
        auto all = rt::when_all(call_lend(gate, true), throw_after(gate.started));
        co_await wait_through(gate, all);
        CHECK_THROWS(co_await all, int, e == 1)
    }
    {
        Gate gate;
        auto job = [&] { gate.started.cancel(), gate.open.cancelled().wait(); };
        auto all = rt::when_all(rt::spawn_blocking(job), throw_after(gate.started));
        co_await wait_through(gate, all);
        CHECK_THROWS(co_await all, int, e == 1)
    }
    Gate gate;
    auto until = gate.started.run_until_cancelled(call_lend(gate, false));
    co_await wait_through(gate, until);
    CHECK(!co_await until);
}

static rt::task<> a_destructor_blocks_for_the_job() {
    Gate gate;
    std::jthread opener;
    auto lending = call_lend(gate, false);
    co_await rt::when_any(lending, gate.started.cancelled());
    opener = std::jthread([gate] { std::this_thread::sleep_for(5ms), gate.open.cancel(); });
}

static rt::task<> a_set_s_shutdown_waits_for_the_job() {
    Gate gate;
    rt::task_set<> set;
    set.spawn(call_lend(gate, false));
    co_await gate.started.cancelled();
    auto stopping = set.shutdown();
    CHECK(!co_await rt::timeout(5ms, stopping));
    gate.open.cancel();
    co_await stopping;
    CHECK(Tracked::alive == 0);
}

static rt::task<> a_timeout_on_the_job_itself_detaches_it() {
    rt::cancellation_token open;
    auto limited = rt::timeout(1ms, rt::spawn_blocking([open] { open.cancelled().wait(); }));
    CHECK(!co_await limited);
    open.cancel();
}

static void a_queued_job_is_not_waited_for_and_never_runs() {
    rt::options options;
    options.max_blocking_threads = 1;
    rt::runtime runtime(options);
    Gate gate;
    runtime.spawn_blocking([gate] { gate.open.cancelled().wait(); });
    auto task = runtime.spawn([gate]() -> rt::task<> {
        Tracked local;
        auto job = rt::spawn_blocking([] { std::abort(); });
        gate.started.cancel();
        co_await job;
    });
    gate.started.cancelled().wait();
    task.abort();
    CHECK_THROWS(task.join(), rt::cancelled, Tracked::alive == 0)
    gate.open.cancel();
    runtime.spawn_blocking([] {}).join();
}

int main() {
    RUN(an_abort_waits_for_the_job);
    RUN(a_shutdown_waits_for_the_job);
    RUN(a_loser_is_waited_for);
    RUN(a_destructor_blocks_for_the_job);
    RUN(a_set_s_shutdown_waits_for_the_job);
    RUN(a_timeout_on_the_job_itself_detaches_it);
    a_queued_job_is_not_waited_for_and_never_runs();
}
