// An rt_op as a future.
#pragma once

#include "future.hpp"
#include "nanoseconds.hpp"
#include "ownership.hpp"

namespace rt {

/// A wait for a channel, a lock, a token, a set or a descriptor. It keeps that object alive.
///
/// A task awaits it, and any other thread may block on it. `Finish` turns an `rt_result` into its value.
template <class Finish> class [[nodiscard]] operation {
    using value = std::invoke_result_t<Finish &, const rt_result &>;

public:
    /// Takes over an op from rt.h.
    operation(rt_op *op, Finish finish) noexcept : finish_(std::move(finish)), op_(op) {}

    /// See `future`.
    std::optional<value> poll(rt_context *cx) {
        rt_result result;
        return conclude(rt_op_poll(op_.get(), cx, &result), RT_PENDING, result);
    }

    /// Blocks the thread until the value comes. Inside a task it throws.
    auto wait() { return detail::unwrap(block(RT_FOREVER)); }

    /// As `wait`, but gives `nullopt` once the time is up. It may then be waited for again.
    template <class Rep, class Period> std::optional<value> wait_for(std::chrono::duration<Rep, Period> time) {
        return block(detail::nanoseconds(time));
    }

private:
    std::optional<value> block(std::int64_t timeout) {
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
};

/// Takes over any op from rt.h, as a future of its result.
inline future_of<rt_result> auto adopt(rt_op *op) noexcept {
    return operation(op, [](const rt_result &result) { return result; });
}

namespace detail {

// The operation that `function(arguments..., &op)` makes.
template <class Finish, class Function, class... Arguments>
operation<Finish> start(Finish finish, Function function, Arguments... arguments) {
    rt_op *op = output<rt_op *>(function, arguments...);
    return {op, std::move(finish)};
}

inline constexpr auto to_unit = [](const rt_result &result) { return check(result), unit(); };

} // namespace detail
} // namespace rt
