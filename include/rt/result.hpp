// Error codes in place of exceptions.
#pragma once

#include "future.hpp"
#include "stopper.hpp"

namespace rt {

/// A value, or the code of what an `rt::error` or a `std::system_error` would have reported.
template <class T = unit> class [[nodiscard]] result {
public:
    result(std::in_place_t, T &&value) : value_(std::in_place, std::move(value)) {}
    explicit result(std::error_code error) noexcept : error_(error) {}

    bool has_value() const noexcept { return value_.has_value(); }
    explicit operator bool() const noexcept { return has_value(); }

    /// Zero if there is a value. Compare it with a `std::errc`, or with `rt::status_code(RT_E_...)`.
    std::error_code error() const noexcept { return error_; }

    /// The value. If there is none, these throw the code as a `std::system_error`.
    T &operator*() & { return require(), *value_; }
    const T &operator*() const & { return require(), *value_; }
    T operator*() && { return std::move(**this); }
    T *operator->() { return std::addressof(**this); }
    const T *operator->() const { return std::addressof(**this); }

    T value_or(T otherwise) const & { return value_.value_or(std::move(otherwise)); }
    T value_or(T otherwise) && { return std::move(value_).value_or(std::move(otherwise)); }

private:
    void require() const {
        if (!value_) throw std::system_error(error_);
    }

    std::optional<T> value_;
    std::error_code error_;
};

namespace detail {

// `poll()` gives an optional of a `T`.
template <class T, class Poll> std::optional<result<T>> catch_codes(Poll poll) {
    try {
        auto value = poll();
        if (!value) return std::nullopt;
        return std::optional<result<T>>(std::in_place, std::in_place, std::move(*value));
    } catch (const error &failure) {
        return result<T>(status_code(failure.status()));
    } catch (const std::system_error &failure) {
        return result<T>(failure.code());
    }
}

template <class F> class [[nodiscard]] with_codes {
public:
    explicit with_codes(std::in_place_t, F &&future) : future_(std::forward<F>(future)) {}

    std::optional<result<value_of<F>>> poll(rt_context *cx) {
        return catch_codes<value_of<F>>([&] { return future_.poll(cx); });
    }

    bool enqueue() { return detail::enqueue(future_); }
    void stop_borrowers(stopper &borrowers) noexcept { borrowers.stop_operand<F>(future_); }

private:
    F future_;
};

} // namespace detail

/// Makes any future give a `result` where it would throw an `rt::error` or a `std::system_error`.
/// Other exceptions pass through. It is as cancel-safe as that future.
template <future F> [[nodiscard]] auto as_result(F &&awaited) {
    return detail::made_from<detail::with_codes<F>, F>(detail::with_codes<F>(std::in_place, std::forward<F>(awaited)));
}

/// The same for a call that is not awaited, as in `rt::as_result([&] { return handle.join(); })`.
template <std::invocable Function> auto as_result(Function &&function) {
    using value = decltype(detail::call_for_value(function));
    static_assert(!future<value>, "pass rt::as_result the future itself, and await that");
    return *detail::catch_codes<value>([&] { return detail::some(detail::call_for_value(function)); });
}

} // namespace rt
