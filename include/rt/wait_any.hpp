// Waiting for the first of several operations, in a fiber or on a thread.
#pragma once

#include <tuple>
#include <variant>

#include "combinators.hpp"
#include "operation.hpp"

namespace rt {
namespace detail {

template <class F>
concept op_backed = requires(F &f) { rt::operation(std::move(f)); };

struct first_of {
    template <class... Finish> static auto block(std::int64_t timeout, operation<Finish> &...operations) {
        constexpr std::size_t count = sizeof...(Finish);
        static_assert(count > 0, "there must be an operation to wait for");
        const bool early[] = {operations.early_ != nullptr...};
        rt_op *const ops[] = {operations.op_.get()...};
        std::size_t index = std::size_t(std::find(early, early + count, true) - early);
        rt_result result{};
        if (index == count) {
            rt_status status = outside_a_task(rt_op_wait_any(ops, count, timeout, &index, &result));
            if (index == count && status != RT_E_TIMEOUT) fail(status);
        }
        std::optional<std::variant<value_of<operation<Finish>>...>> winner;
        visit_from<count>(0, [&](auto i) {
            if (i != index) return false;
            auto &ended = std::get<i>(std::tie(operations...));
            winner.emplace(std::in_place_index<i>, early[i] ? *ended.take_early() : ended.finish_(result));
            return true;
        });
        return winner;
    }
};

} // namespace detail

/// As `when_any`, for code that calls `wait()`. It takes only an `operation`: for a time, use a `ticker`
/// or `wait_any_for`. The others have taken nothing, and a named one keeps its place in line.
template <detail::op_backed... F> auto wait_any(F &&...operations) {
    return *detail::first_of::block(RT_FOREVER, operations...);
}

/// As `wait_any`, but gives `nullopt` once the time is up.
template <class Rep, class Period, detail::op_backed... F>
auto wait_any_for(std::chrono::duration<Rep, Period> time, F &&...operations) {
    return detail::first_of::block(detail::nanoseconds(time), operations...);
}

} // namespace rt
