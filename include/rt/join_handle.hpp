// A spawned task, and how its result crosses rt.h as one pointer.
#pragma once

#include <algorithm>
#include <cstring>
#include <exception>
#include <new>

#include "fiber.hpp"
#include "future.hpp"
#include "job.hpp"
#include "lingering.hpp"
#include "nanoseconds.hpp"
#include "ownership.hpp"
#include "unhandled.hpp"

namespace rt {
namespace detail {

// A result is null for `unit`, an odd number for a scalar that leaves a bit free, and otherwise a box.
struct box {
    virtual ~box() = default;
};

template <class T> struct box_of final : box {
    explicit box_of(T &&from) : contents(std::move(from)) {}
    T contents;
};

// A task's exception, which is reported unless it is taken.
struct failure final : box {
    ~failure() override { report_unhandled(exception); }
    std::exception_ptr exception = std::current_exception();
};

template <class T>
concept small_scalar = std::is_scalar_v<T> && sizeof(T) <= sizeof(void *);

inline bool is_boxed(void *result) noexcept { return (reinterpret_cast<std::uintptr_t>(result) & 1) == 0; }

inline void drop_result(void *result) noexcept {
    if (is_boxed(result)) delete static_cast<box *>(result);
}

template <class T> void *pack_result([[maybe_unused]] T &&value) {
    if constexpr (std::is_same_v<T, unit>) return nullptr;
    if constexpr (small_scalar<T>) {
        std::uintptr_t bits = 0;
        std::memcpy(&bits, &value, sizeof value);
        if (bits <= UINTPTR_MAX / 2) return reinterpret_cast<void *>(bits << 1 | 1);
    }
    return static_cast<box *>(new box_of<T>(std::move(value)));
}

template <class T> T unbox(void *result) {
    std::unique_ptr<box> owner(static_cast<box *>(result));
    return std::move(static_cast<box_of<T> &>(*owner).contents);
}

// What a join that ended with this status and result gives, or throws.
template <class T> T unpack_result(rt_status status, void *result) {
    if (status == RT_E_FAILED && result) {
        std::unique_ptr<box> owner(static_cast<box *>(result));
        std::rethrow_exception(std::exchange(static_cast<failure &>(*owner).exception, nullptr));
    }
    check(status);
    if constexpr (small_scalar<T>) {
        if (!is_boxed(result)) {
            std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(result) >> 1;
            T value;
            std::memcpy(&value, &bits, sizeof value);
            return value;
        }
    }
    if constexpr (std::is_same_v<T, unit>) return unit();
    else return unbox<T>(result);
}

// The body of a vtable's `poll`, which no exception leaves. `poll()` gives an optional.
template <class Poll> rt_status report(void **result, Poll poll) noexcept {
    try {
        auto value = poll();
        if (!value) return RT_PENDING;
        *result = detail::pack_result(std::move(*value));
        return RT_OK;
    } catch (...) {
        *result = static_cast<box *>(new (std::nothrow) failure);
        if (!*result) report_unhandled(std::current_exception());
        return RT_E_FAILED;
    }
}

struct launcher;

} // namespace detail

template <class T> class task_set;

/// A spawned task. Awaiting it gives the task's value, rethrows its exception, or throws `cancelled`.
///
/// Destroying the handle detaches the task, which runs on. An exception that nobody takes is reported:
/// see `set_unhandled_exception_handler`.
template <class T = void> class join_handle {
    using value = detail::unit_for_void<T>;

public:
    /// A handle of no task.
    join_handle() noexcept = default;

    /// Destroys the task's coroutines and their locals, at once if it is waiting and otherwise when it
    /// next waits; but not before the end of a started job or a scope that it awaits. That is done by
    /// the time that a join ends. A finished task keeps its result. For a fiber, see `spawn_fiber`.
    void abort() const noexcept {
        if (fiber_) fiber_->abort();
        else if (ticket_ != detail::ticket::ended) rt_abort(task_.get());
    }

    /// Whether a join would end at once.
    bool is_finished() const noexcept {
        return is_refused() || (rt_task_is_finished(task_.get()) && !detail::lingering::contains(ticket_, nullptr));
    }

    /// The id by which reports name the task, or 0 if there is none.
    std::uint64_t id() const noexcept { return rt_task_id(task_.get()); }

    /// Blocks the thread, or suspends the fiber, until the task ends. In a coroutine it throws: use `co_await`.
    T join() { return detail::unwrap(block(RT_FOREVER)); }

    /// As `join`, but gives `nullopt` once the time is up. The task may then be joined again.
    template <class Rep, class Period> std::optional<value> join_for(std::chrono::duration<Rep, Period> time) {
        return block(detail::nanoseconds(time));
    }

    /// See `future`.
    std::optional<value> poll(rt_context *cx) {
        void *result = nullptr;
        rt_status status = rt_join_poll(task_.get(), cx, &result);
        if (status == RT_PENDING) return std::nullopt;
        if (status == RT_E_CANCELLED && detail::lingering::contains(ticket_, cx)) return std::nullopt;
        return conclude(status, result);
    }

    void stop_borrowers(detail::stopper &borrowers) noexcept {
        if (job_ && borrowers.stops_jobs()) job_->stop(borrowers);
    }

private:
    friend detail::launcher;
    friend class task_set<T>;

    bool is_refused() const noexcept { return ticket_ == detail::ticket::refused; }

    std::optional<value> block(std::int64_t timeout) {
        void *result = nullptr;
        std::int64_t start = timeout > 0 ? rt_now() : 0;
        rt_status status = detail::outside_a_task(rt_join(task_.get(), timeout, &result));
        if (status == RT_E_TIMEOUT) return std::nullopt;
        if (status == RT_E_CANCELLED) {
            if (timeout > 0) timeout = std::max<std::int64_t>(timeout - (rt_now() - start), 0);
            if (!detail::lingering::wait(ticket_, timeout)) return std::nullopt;
        }
        return conclude(status, result);
    }

    std::optional<value> conclude(rt_status status, void *result) {
        // The job has let go of its state before a join succeeds, so no lock is needed.
        if (status == RT_OK) delete job_.release();
        else if (is_refused()) throw cancelled();
        return detail::some(detail::unpack_result<value>(status, result));
    }

    detail::unique<rt_task, rt_task_free> task_;
    detail::ticket ticket_ = detail::ticket::none;
    detail::unique<detail::job, detail::job::release_handle> job_;
    detail::fiber::reference fiber_;
};

} // namespace rt
