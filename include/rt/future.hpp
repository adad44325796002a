// What can be awaited.
#pragma once

#include <concepts>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include "error.hpp"

namespace rt {

/// Stands for `void` wherever a value is needed, as in an optional, a tuple or a variant.
struct unit {
    bool operator==(const unit &) const = default;
};

/// The value that a future gives.
template <class F> using value_of = typename decltype(std::declval<F &>().poll(nullptr))::value_type;

/// Something that a task can `co_await`. It does nothing until then, and destroying it cancels it.
///
/// `poll` gives the value or throws, once. Until then it gives `nullopt`, having arranged for the
/// context's task to be woken.
template <class F>
concept future = requires(F &f, rt_context *cx) {
    { f.poll(cx) } -> std::same_as<std::optional<value_of<F>>>;
};

/// A future that gives a `T`.
template <class F, class T>
concept future_of = future<F> && std::same_as<value_of<F>, T>;

namespace detail {

template <class T> using unit_for_void = std::conditional_t<std::is_void_v<T>, unit, T>;
template <class T> using void_for_unit = std::conditional_t<std::is_same_v<T, unit>, void, T>;

// An optional that holds `value`, even if that is an empty optional.
template <class T> std::optional<std::decay_t<T>> some(T &&value) {
    return std::optional<std::decay_t<T>>(std::in_place, std::forward<T>(value));
}

template <class T> void_for_unit<T> unwrap([[maybe_unused]] std::optional<T> &&value) {
    if constexpr (!std::is_same_v<T, unit>) return std::move(*value);
}

template <class Function> auto call_for_value(Function &&function) {
    if constexpr (std::is_void_v<decltype(function())>) {
        function();
        return unit();
    } else {
        return function();
    }
}

// A value or an exception, on its way to whoever waits for it.
template <class T> struct outcome {
    std::optional<T> value;
    std::exception_ptr exception;

    std::optional<T> &&take() {
        if (exception) std::rethrow_exception(exception);
        return std::move(value);
    }
};

// Has an op take its place in line before a spawn returns, since tasks start in any order. Gives true
// if the future's next poll will end it.
template <class F> bool enqueue([[maybe_unused]] F &future) {
    if constexpr (requires { future.enqueue(); }) return future.enqueue();
    else return false;
}

// GCC 12 destroys the members of a lambda or an aggregate twice if it is a temporary in a `co_await`
// expression. No library can repair that, so a future that is made from one has a type that cannot
// be awaited until it has a name, and with it a statement of its own. A lambda is known by its lack
// of an assignment.
template <class F>
concept fragile_argument =
#if __GNUC__ < 13 && !defined(__clang__)
    std::is_class_v<F> && !std::is_trivially_destructible_v<F> && !future<F> &&
    (std::is_aggregate_v<F> || !std::is_move_assignable_v<F>);
#else
    false;
#endif

struct needs_a_name {};

template <class F> struct fragile : F, needs_a_name {
    explicit fragile(F &&future) : F(std::move(future)) {}
};

// `F`, made from arguments that were forwarded as `Sources`.
template <class F, class... Sources>
using made_from =
    std::conditional_t<((fragile_argument<Sources> || std::is_base_of_v<needs_a_name, Sources>) || ...), fragile<F>, F>;

} // namespace detail
} // namespace rt
