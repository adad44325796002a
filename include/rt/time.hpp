// Sleeps, timeouts and tickers.
#pragma once

#include "draining.hpp"
#include "ownership.hpp"
#include "runtime.hpp"

namespace rt {

/// A future that ends at a deadline, and never before it. It is cancel-safe.
class [[nodiscard]] timer {
public:
    /// The deadline is in the nanoseconds of `rt_now`.
    explicit timer(std::int64_t deadline) noexcept : deadline_(deadline) {}

    /// Whether the deadline has passed.
    bool is_due() const noexcept { return rt_now() >= deadline_; }

    /// See `future`.
    std::optional<unit> poll(rt_context *cx) {
        if (!op_) op_.reset(detail::output<rt_op *>(rt_sleep_until, detail::current(), deadline_));
        if (!detail::succeeded(rt_op_poll(op_.get(), cx, nullptr), RT_PENDING)) return std::nullopt;
        op_.reset();
        return unit();
    }

    /// Blocks the thread, or suspends the fiber, until the deadline. In a coroutine it throws.
    void wait() const {
        detail::check(detail::outside_a_task(rt_sleep_wait(std::max<std::int64_t>(deadline_ - rt_now(), 0))));
    }

private:
    std::int64_t deadline_;
    detail::unique<rt_op, rt_op_free> op_;
};

/// Ends once `time` has passed since this call.
template <class Rep, class Period> timer sleep_for(std::chrono::duration<Rep, Period> time) noexcept {
    return timer(rt_now() + detail::nanoseconds(time));
}

/// Ends at `deadline`.
template <class Duration>
timer sleep_until(std::chrono::time_point<std::chrono::steady_clock, Duration> deadline) noexcept {
    return timer(detail::nanoseconds(deadline.time_since_epoch()));
}

/// A deadline that can be moved while it is awaited, and that can repeat. It starts stopped.
class ticker {
public:
    explicit ticker(const runtime_view &on = current_runtime())
        : timer_(detail::output<rt_timer *>(rt_timer_new, on.native_handle())) {}

    /// Ticks once `delay` has passed, and then every `period` unless that is zero. Ticks that nobody has
    /// taken are forgotten. Putting a tick off wakes nobody, so this may be called for every message.
    template <class Rep, class Period, class Every = std::chrono::nanoseconds>
    void set(std::chrono::duration<Rep, Period> delay, Every period = {}) const {
        detail::check(rt_timer_set(timer_.get(), detail::nanoseconds(delay), detail::nanoseconds(period)));
    }

    /// Stops it until the next `set`. A `tick` that is waiting goes on waiting.
    void stop() const { detail::check(rt_timer_set(timer_.get(), RT_FOREVER, 0)); }

    /// Waits for a tick, and gives how many have come since the last was taken. It is cancel-safe.
    future_of<std::size_t> auto tick() const { return detail::start(detail::to_size, rt_timer_tick, timer_.get()); }

private:
    detail::unique<rt_timer, rt_timer_free> timer_;
};

namespace detail {

template <class F> class timed {
public:
    timed(timer &&limit, F &&future) : limit_(std::move(limit)), future_(std::forward<F>(future)) {}

    std::optional<std::optional<value_of<F>>> poll(rt_context *cx) {
        if (auto value = future_.poll(cx)) return detail::some(std::move(value));
        // With the budget spent neither answers, so yield once: the future may have been ready. It may
        // also spend the whole budget every time, so the next poll goes by the clock.
        if (overdue_ || limit_.poll(cx)) return detail::some(std::optional<value_of<F>>());
        overdue_ = limit_.is_due();
        return std::nullopt;
    }

    bool enqueue() { return detail::enqueue(future_); }
    void stop_borrowers(stopper &borrowers) noexcept { borrowers.stop_operand<F>(future_); }

private:
    timer limit_;
    F future_;
    bool overdue_ = false;
};

} // namespace detail

/// Gives an optional of the future's value, which is empty if `time` passed first.
///
/// A temporary future is then destroyed with this one, which first waits for a started job or a scope
/// inside it. A named one is left as it is, to be awaited again.
template <class Rep, class Period, future F>
[[nodiscard]] auto timeout(std::chrono::duration<Rep, Period> time, F &&awaited) {
    return detail::combine<detail::timed<F>, F>(rt::sleep_for(time), std::forward<F>(awaited));
}

/// As `timeout`, with a deadline.
template <class Duration, future F>
[[nodiscard]] auto timeout_at(std::chrono::time_point<std::chrono::steady_clock, Duration> deadline, F &&awaited) {
    return detail::combine<detail::timed<F>, F>(rt::sleep_until(deadline), std::forward<F>(awaited));
}

} // namespace rt
