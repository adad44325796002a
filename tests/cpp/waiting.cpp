// Timers, timeouts, combinators and futures of the user's own.
#include <cmath>

#include "check.hpp"

using Clock = std::chrono::steady_clock;

static rt::task<> a_sleep_is_never_early() {
    auto start = Clock::now();
    co_await rt::sleep_for(1.5ms);
    CHECK(Clock::now() - start >= 1.5ms);
    co_await rt::sleep_until(start + 3ms);
    CHECK(Clock::now() - start >= 3ms);
}

static rt::task<> any_time_is_accepted() {
    co_await rt::when_all(rt::sleep_for(-1s), rt::sleep_for(std::chrono::hours::min()),
                          rt::sleep_until(Clock::time_point::min()));
    auto first = co_await rt::when_any(rt::sleep_for(2ms), rt::sleep_for(std::chrono::nanoseconds::max()),
                                       rt::sleep_for(std::chrono::duration<double>(INFINITY)),
                                       rt::sleep_until(Clock::time_point::max()));
    CHECK(first.index() == 0);
}

static rt::task<Tracked> after(rt::cancellation_token go) {
    Tracked local(5);
    co_await go.cancelled();
    co_return local;
}

static rt::task<Tracked> nested_after(rt::cancellation_token go) { co_return co_await after(go); }

static rt::task<> a_timeout_destroys_a_temporary_and_spares_a_name() {
    rt::cancellation_token go;
    CHECK(co_await rt::timeout(1ms, nested_after(go)) == std::nullopt);
    CHECK(Tracked::alive == 0);

    auto task = nested_after(go);
    auto handle = rt::spawn(after(go));
    CHECK(co_await rt::timeout(1ms, task) == std::nullopt);
    CHECK(co_await rt::timeout_at(Clock::now() + 1ms, handle) == std::nullopt);
    go.cancel();
    CHECK(co_await task == 5);
    CHECK(co_await rt::timeout(1h, handle) == 5);
    CHECK(co_await rt::timeout(0s, after(go)) == 5);
}

static rt::task<> always_busy() {
    rt::semaphore free(1);
    for (;;) auto permit = co_await free.acquire();
}

static rt::task<> a_busy_future_starves_no_limit() {
    CHECK(co_await rt::timeout(2ms, always_busy()) == std::nullopt);
    CHECK((co_await rt::when_any(always_busy(), rt::sleep_for(2ms))).index() == 1);

    rt::cancellation_token stop;
    rt::spawn([stop] { stop.cancel(); });
    CHECK(co_await stop.run_until_cancelled(always_busy()) == std::nullopt);
}

static rt::task<int> fail() {
    co_await rt::yield();
    throw 9;
}

static rt::task<> when_all_runs_its_futures_together() {
    auto [tx, rx] = rt::channel<int>(1);
    auto [received, sent, nothing] = co_await rt::when_all(rx.recv(), tx.send(3), rt::yield());
    CHECK(received == 3 && sent && nothing == rt::unit());

    rt::cancellation_token go;
    CHECK_THROWS(co_await rt::when_all(after(go), fail()), int, e == 9 && Tracked::alive == 0)
}

static rt::task<> when_any_is_fair_and_loses_nothing() {
    auto [left, from_left] = rt::unbounded_channel<int>();
    auto [right, from_right] = rt::unbounded_channel<int>();
    int next[2] = {0, 0};
    for (int i = 0; i < 200; i++) left.try_send(i), right.try_send(i);
    for (int i = 0; i < 200; i++) {
        auto first = co_await rt::when_any(from_left.recv(), from_right.recv());
        CHECK(std::visit([](auto message) { return *message; }, first) == next[first.index()]++);
    }
    CHECK(next[0] > 0 && next[1] > 0);
}

static rt::task<> when_all_takes_a_range() {
    // More than one poll's budget.
    std::vector<rt::join_handle<int>> handles;
    for (int i = 0; i < 300; i++) handles.push_back(rt::spawn([i] { return i; }));
    auto values = co_await rt::when_all(handles);
    CHECK(values.size() == 300);
    for (int i = 0; i < 300; i++) CHECK(values[i] == i);
    CHECK((co_await rt::when_all(std::span(handles).first(0))).empty());

    rt::cancellation_token go;
    std::vector<rt::task<Tracked>> tasks;
    tasks.push_back(after(go));
    tasks.push_back([]() -> rt::task<Tracked> { co_return Tracked(co_await fail()); }());
    CHECK_THROWS(co_await rt::when_all(std::move(tasks)), int, e == 9 && Tracked::alive == 0)
}

static rt::task<> when_any_takes_a_range() {
    rt::cancellation_token go[3];
    std::vector<rt::task<Tracked>> tasks;
    for (auto &each : go) tasks.push_back(after(each));
    for (std::size_t winner : {2, 1}) {
        go[winner].cancel();
        auto [index, value] = co_await rt::when_any(tasks);
        CHECK(index == winner && value == 5);
        tasks.pop_back();
    }
    CHECK(!co_await rt::timeout(1ms, rt::when_any(std::move(tasks))));
    CHECK(Tracked::alive == 0);
    CHECK_THROWS(co_await rt::when_any(std::vector<rt::timer>()), rt::error, e.status() == RT_E_INVALID)
}

static rt::task<> a_cancelled_token_runs_nothing() {
    rt::cancellation_token parent, started;
    auto child = parent.child();
    parent.child().cancel();
    CHECK(co_await child.run_until_cancelled(rt::yield()) == rt::unit());
    parent.cancel();
    CHECK(co_await child.run_until_cancelled(park(started)) == std::nullopt);
    CHECK(!started.is_cancelled());
}

// A future that another thread completes.
class Signal {
public:
    std::optional<int> poll(rt_context *cx) {
        if (done_) return 8;
        if (thread_.joinable()) return std::nullopt;
        thread_ = std::jthread([this, waker = rt_context_waker(cx)] {
            done_ = true;
            rt_waker_wake(waker);
            rt_waker_free(waker);
        });
        return std::nullopt;
    }

private:
    std::atomic<bool> done_ = false;
    std::jthread thread_;
};

static rt::task<> a_users_future_and_a_c_op_can_be_awaited() {
    Signal signal;
    CHECK(co_await signal == 8);

    rt_op *op;
    CHECK(rt_sleep(rt_runtime_current(), 1000, &op) == RT_OK);
    CHECK((co_await rt::adopt(op)).status == RT_OK);
}

static rt::task<> a_spent_budget_is_no_timeout() {
    constexpr int count = 10000;
    auto [tx, rx] = rt::unbounded_channel<int>();
    for (int i = 0; i < count; i++) tx.try_send(i);
    for (int i = 0; i < count; i++) {
        auto message = co_await rt::timeout(0ms, rx.recv());
        CHECK(message && *message == i);
    }
}

static rt::task<> a_ticker_moves_repeats_and_stops() {
    rt::ticker ticker;
    ticker.set(std::chrono::hours::max(), std::chrono::hours::max());
    auto waiting = ticker.tick();
    CHECK(!co_await rt::timeout(1ms, waiting));
    std::int64_t start = rt_now();
    ticker.set(1ms, 2ms);
    for (std::size_t ticks = co_await waiting; ticks < 3;) ticks += co_await ticker.tick();
    CHECK(rt_now() - start >= 5'000'000);
    ticker.stop();
    CHECK(!co_await rt::timeout(5ms, ticker.tick()));
}

int main() {
    RUN(a_ticker_moves_repeats_and_stops);
    RUN(a_sleep_is_never_early);
    RUN(any_time_is_accepted);
    RUN(a_timeout_destroys_a_temporary_and_spares_a_name);
    RUN(a_busy_future_starves_no_limit);
    RUN(a_spent_budget_is_no_timeout);
    RUN(when_all_runs_its_futures_together);
    RUN(when_any_is_fair_and_loses_nothing);
    RUN(when_all_takes_a_range);
    RUN(when_any_takes_a_range);
    RUN(a_cancelled_token_runs_nothing);
    RUN(a_users_future_and_a_c_op_can_be_awaited);
}
