// The end of a combinator, which must not come before its losers' borrowers end (see stopper.hpp).
#pragma once

#include "future.hpp"
#include "ownership.hpp"
#include "stopper.hpp"
#include "unhandled.hpp"

namespace rt::detail {

// The combinator `F`, with its result kept back until then.
template <class F> class [[nodiscard]] draining : public F {
    using value = value_of<F>;

public:
    using F::F;

    std::optional<value> poll(rt_context *cx) {
        if (!kept_) {
            try {
                return poll_operands(cx);
            } catch (...) {
                if (!kept_ && !must_wait(true)) throw;
                kept_->result.exception = std::current_exception();
            }
        }
        return poll_kept(cx);
    }

private:
    struct kept {
        explicit kept(stopper &borrowers) {
            std::shared_ptr<rt_token> token(output<rt_token *>(rt_token_new, nullptr), rt_token_free);
            drained.reset(output<rt_op *>(rt_token_cancelled, token.get()));
            borrowers.then([token] { rt_token_cancel(token.get()); });
        }
        ~kept() { report_unhandled(result.exception); }

        unique<rt_op, rt_op_free> drained;
        outcome<value> result;
    };

    // With one return, so that the value is made where the caller wants it.
    std::optional<value> poll_operands(rt_context *cx) {
        auto result = F::poll(cx);
        if (result && must_wait(false)) [[unlikely]] {
            kept_->result.value.emplace(std::move(*result));
            result.reset();
            rt_context_yield(cx);
        }
        return result;
    }

    bool must_wait(bool throws) {
        stopper borrowers(throws);
        borrowers.stop(*this);
        if (!borrowers.is_held()) return false;
        kept_ = std::make_unique<kept>(borrowers);
        return true;
    }

    [[gnu::noinline]] std::optional<value> poll_kept(rt_context *cx) {
        if (rt_op_poll(kept_->drained.get(), cx, nullptr) == RT_PENDING) return std::nullopt;
        auto ended = std::move(kept_);
        if (ended->result.exception) std::rethrow_exception(std::exchange(ended->result.exception, nullptr));
        return std::move(ended->result.value);
    }

    std::unique_ptr<kept> kept_;
};

// Makes the combinator `F`, whose operands were forwarded as `Sources`.
template <class F, class... Sources, class... Arguments> auto combine(Arguments &&...arguments) {
    return made_from<draining<F>, Sources...>(draining<F>(std::forward<Arguments>(arguments)...));
}

} // namespace rt::detail
