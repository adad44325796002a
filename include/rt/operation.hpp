// An rt_op as a future.
#pragma once

#include "future.hpp"
#include "nanoseconds.hpp"
#include "ownership.hpp"

namespace rt {

namespace detail {
struct first_of;
}

/// A wait for a channel, a lock, a token, a set or a descriptor. It keeps that object alive.
///
/// A coroutine awaits it, and a thread or a fiber calls `wait`. `Finish` turns an `rt_result` into its value.
template <class Finish> class [[nodiscard]] operation {
    using value = std::invoke_result_t<Finish &, const rt_result &>;

public:
    /// Takes over an op from rt.h.
    operation(rt_op *op, Finish finish) noexcept : finish_(std::move(finish)), op_(op) {}

    /// Stands for an op that could not be made, and throws when it is awaited.
    operation(rt_status status, Finish finish) : finish_(std::move(finish)) {
        end_early([&]() -> value { detail::fail(status); });
    }

    /// See `future`.
    std::optional<value> poll(rt_context *cx) {
        if (early_) [[unlikely]] return take_early();
        rt_result result;
        return conclude(rt_op_poll(op_.get(), cx, &result), RT_PENDING, result);
    }

    /// Blocks the thread, or suspends the fiber, until the value comes. In a coroutine it throws.
    auto wait() { return detail::unwrap(block(RT_FOREVER)); }

    /// As `wait`, but gives `nullopt` once the time is up. It may then be waited for again.
    template <class Rep, class Period> std::optional<value> wait_for(std::chrono::duration<Rep, Period> time) {
        return block(detail::nanoseconds(time));
    }

    // See `detail::enqueue`.
    bool enqueue() {
        rt_result result;
        if (!early_ && rt_op_wait(op_.get(), 0, &result) != RT_E_TIMEOUT) end_early([&] { return finish_(result); });
        return early_ != nullptr;
    }

private:
    friend detail::first_of;

    [[gnu::noinline]] void end_early(auto give) {
        detail::outcome<value> ended;
        try {
            ended.value.emplace(give());
        } catch (...) {
            ended.exception = std::current_exception();
        }
        early_ = std::make_unique<detail::outcome<value>>(std::move(ended));
    }

    [[gnu::noinline]] std::optional<value> take_early() { return std::exchange(early_, nullptr)->take(); }

    std::optional<value> block(std::int64_t timeout) {
        if (early_) [[unlikely]] return take_early();
        rt_result result;
        return conclude(detail::outside_a_task(rt_op_wait(op_.get(), timeout, &result)), RT_E_TIMEOUT, result);
    }

    std::optional<value> conclude(rt_status status, rt_status unfinished, const rt_result &result) {
        if (status == unfinished) return std::nullopt;
        return detail::some(finish_(result));
    }

    // The op may refer to what `finish_` owns, so it is freed first.
    Finish finish_;
    detail::unique<rt_op, rt_op_free> op_;
    // How it ended, if that was before it was awaited.
    std::unique_ptr<detail::outcome<value>> early_;
};

/// Takes over any op from rt.h, as a future of its result.
inline future_of<rt_result> auto adopt(rt_op *op) noexcept {
    return operation(op, [](const rt_result &result) { return result; });
}

namespace detail {

// The operation that `function(arguments..., &op)` makes. Misuse throws here, and any other failure
// where it is awaited, so that `as_result` sees it.
template <class Finish, class Function, class... Arguments>
operation<Finish> start(Finish finish, Function function, Arguments... arguments) {
    rt_op *op;
    rt_status status = function(arguments..., &op);
    if (status == RT_OK) [[likely]] return {op, std::move(finish)};
    if (status == RT_E_INVALID) fail(status);
    return {status, std::move(finish)};
}

inline constexpr auto to_unit = [](const rt_result &result) { return check(result), unit(); };
inline constexpr auto to_size = [](const rt_result &result) { return check(result), result.size; };

// For an op whose value is a `Handle *`, which an `Owner` takes over.
template <class Owner, class Handle>
inline constexpr auto to_owner =
    [](const rt_result &result) { return check(result), Owner(static_cast<Handle *>(result.value)); };

} // namespace detail
} // namespace rt
