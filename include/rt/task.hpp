// The return type of a coroutine.
#pragma once

#include "frame.hpp"

namespace rt {

namespace detail {

template <class F> struct spawned;

template <class T> struct returning : frame {
    template <class U = T>
        requires std::convertible_to<U, T>
    void return_value(U &&value) { destination->value.emplace(std::forward<U>(value)); }

    outcome<T> *destination = nullptr;
};

template <> struct returning<unit> : frame {
    void return_void() noexcept { destination->value.emplace(); }

    outcome<unit> *destination = nullptr;
};

} // namespace detail

/// A coroutine that returns a `T`. It starts when it is awaited or spawned.
///
/// Destroying it destroys its frame and locals, and those of the coroutines that it is awaiting.
template <class T = void> class [[nodiscard]] task {
    static_assert(!std::is_reference_v<T>, "return a pointer or a std::reference_wrapper from an rt::task");

    using value = detail::unit_for_void<T>;
    template <class> friend class task;
    friend struct detail::spawned<task>;
    class awaiter;

public:
    struct promise_type : detail::returning<value> {
        task get_return_object() noexcept { return task(this); }
        void unhandled_exception() noexcept { this->destination->exception = std::current_exception(); }

        template <class F> auto await_transform(F &&awaited) {
            static_assert(future<F>, "an rt::task can await only an rt::future; see docs/cpp.md to adapt another");
            static_assert(!std::is_base_of_v<detail::needs_a_name, F>,
                          "GCC 12 would destroy the members of this lambda or aggregate twice. Use two statements, "
                          "as in `auto pending = rt::spawn(...); co_await pending;`");
            return awaiter_for(*this, awaited);
        }
    };

    task(task &&other) noexcept : outermost_(other.outermost_), innermost_(std::exchange(other.innermost_, nullptr)) {}

    task &operator=(task other) noexcept {
        std::swap(outermost_, other.outermost_);
        std::swap(innermost_, other.innermost_);
        return *this;
    }

    ~task() {
        if (innermost_) detail::frame::stop_and_destroy_chain(innermost_);
    }

    /// See `future`.
    std::optional<value> poll(rt_context *cx) {
        detail::outcome<value> outcome;
        deliver_to(outcome);
        detail::frame::run(innermost_, cx);
        return outcome.take();
    }

    void stop_borrowers(detail::stopper &borrowers) noexcept { detail::frame::stop_chain(innermost_, borrowers); }

    detail::code coroutine() const noexcept { return innermost_ ? outermost_->resumer() : nullptr; }

private:
    explicit task(promise_type *promise) noexcept : outermost_(promise), innermost_(promise) {}

    promise_type &unfinished() {
        if (!innermost_) throw error(RT_E_INVALID, "this rt::task was already awaited, or was moved from");
        return *outermost_;
    }

    void deliver_to(detail::outcome<value> &outcome) { unfinished().destination = &outcome; }

    template <class F> static auto awaiter_for(detail::frame &caller, F &awaited) {
        return detail::future_awaiter<F>(caller, awaited);
    }

    template <class U> static auto awaiter_for(detail::frame &caller, task<U> &callee) {
        return typename task<U>::awaiter(caller, callee);
    }

    promise_type *outermost_;
    detail::frame *innermost_;
};

// Hands a task's frames over to the caller's chain, which owns them from then on.
template <class T> class task<T>::awaiter : public std::suspend_always {
public:
    awaiter(detail::frame &caller, task &callee) noexcept : caller_(caller), callee_(callee) {}

    bool await_ready() {
        callee_.deliver_to(outcome_);
        return false;
    }

    void await_suspend(std::coroutine_handle<>) noexcept {
        caller_.call(*callee_.outermost_, *std::exchange(callee_.innermost_, nullptr));
    }

    T await_resume() { return detail::unwrap(outcome_.take()); }

private:
    detail::frame &caller_;
    task &callee_;
    detail::outcome<value> outcome_;
};

namespace detail {

// A future as the state of a task.
template <class F> struct spawned {
    static void *adopt(F &&from, ticket task) { return new spawned{std::move(from), task}; }
    static auto poll(void *state, rt_context *cx) { return static_cast<spawned *>(state)->work.poll(cx); }

    static void drop(void *state) noexcept {
        auto &self = *static_cast<spawned *>(state);
        stopper borrowers;
        borrowers.stop(self.work);
        if (borrowers.is_held()) lingering::add(self.number, borrowers, destroy, state);
        else destroy(state);
    }

    static void destroy(void *state) noexcept { delete static_cast<spawned *>(state); }

    F work;
    ticket number;
};

template <class T> struct spawned<task<T>> {
    using promise = typename task<T>::promise_type;

    static void *adopt(task<T> &&coroutine, ticket number) {
        promise &root = coroutine.unfinished();
        root.become_root(std::exchange(coroutine.innermost_, nullptr), number);
        return &root;
    }

    static std::optional<unit_for_void<T>> poll(void *state, rt_context *cx) {
        outcome<unit_for_void<T>> result;
        static_cast<promise *>(state)->destination = &result;
        static_cast<promise *>(state)->run_as_root(cx);
        return result.take();
    }

    static void drop(void *state) noexcept {
        auto &root = *static_cast<promise *>(state);
        stopper borrowers;
        root.stop_as_root(borrowers);
        if (borrowers.is_held()) lingering::add(root.root_ticket(), borrowers, destroy, state);
        else destroy(state);
    }

    static void destroy(void *state) noexcept { static_cast<promise *>(state)->destroy_as_root(); }
};

} // namespace detail

/// Says what the current task or fiber is doing from now on, for profiles and timelines. It is UTF-8, and
/// is copied. An empty one clears the label.
inline void set_label(const char *label) { detail::check(rt_task_set_label(label)); }

/// Lets the other tasks run: the awaiting one goes to the back of the queue.
class [[nodiscard]] yield {
public:
    yield() noexcept {}

    std::optional<unit> poll(rt_context *cx) noexcept {
        if (std::exchange(yielded_, true)) return unit();
        rt_context_yield(cx);
        return std::nullopt;
    }

    /// The same in a fiber, or on a thread.
    void wait() const { detail::check(detail::outside_a_task(rt_yield())); }

private:
    bool yielded_ = false;
};

} // namespace rt
