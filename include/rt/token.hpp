// Asking tasks to stop.
#pragma once

#include "draining.hpp"
#include "operation.hpp"

namespace rt {

/// A flag that tasks can wait for. Copies refer to one token.
class cancellation_token : public detail::shared<rt_token, rt_token_clone, rt_token_free> {
public:
    using shared::shared;
    cancellation_token() : shared(detail::output<rt_token *>(rt_token_new, nullptr)) {}

    /// A token that is cancelled with this one, but whose own cancellation does not reach this one.
    cancellation_token child() const {
        if (!native_handle()) throw error(RT_E_INVALID, "this rt::cancellation_token is empty, or was moved from");
        return cancellation_token(detail::output<rt_token *>(rt_token_new, native_handle()));
    }

    void cancel() const noexcept { rt_token_cancel(native_handle()); }
    bool is_cancelled() const noexcept { return rt_token_is_cancelled(native_handle()); }

    /// Waits for the cancellation. It is cancel-safe.
    future_of<unit> auto cancelled() const {
        return detail::start(detail::to_unit, rt_token_cancelled, native_handle());
    }

    /// As `timeout`, with the cancellation for a limit. The future is not polled after it.
    template <future F> [[nodiscard]] auto run_until_cancelled(F &&awaited) const;
};

namespace detail {

template <class F> class until_cancelled {
public:
    until_cancelled(const cancellation_token &token, F &&future)
        : token_(token), cancellation_(token.cancelled()), future_(std::forward<F>(future)) {}

    std::optional<std::optional<value_of<F>>> poll(rt_context *cx) {
        if (ended_early_ || !token_.is_cancelled()) {
            if (auto value = future_.poll(cx)) return detail::some(std::move(value));
            if (!cancellation_.poll(cx)) return std::nullopt;
        }
        return detail::some(std::optional<value_of<F>>());
    }

    bool enqueue() { return ended_early_ = !token_.is_cancelled() && detail::enqueue(future_); }
    void stop_borrowers(stopper &borrowers) noexcept { borrowers.stop_operand<F>(future_); }

private:
    cancellation_token token_;
    decltype(token_.cancelled()) cancellation_;
    F future_;
    bool ended_early_ = false;
};

} // namespace detail

template <future F> auto cancellation_token::run_until_cancelled(F &&awaited) const {
    return detail::combine<detail::until_cancelled<F>, F>(*this, std::forward<F>(awaited));
}

} // namespace rt
