// A spawned task, and how its result crosses rt.h as one pointer.
#pragma once

#include <cstring>
#include <exception>
#include <new>

#include "future.hpp"
#include "nanoseconds.hpp"
#include "ownership.hpp"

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
    if (status == RT_E_FAILED && result) std::rethrow_exception(unbox<std::exception_ptr>(result));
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
        *result = static_cast<box *>(new (std::nothrow) box_of<std::exception_ptr>(std::current_exception()));
        return RT_E_FAILED;
    }
}

} // namespace detail

template <class T> class task_set;

/// A spawned task. Awaiting it gives the task's value, rethrows its exception, or throws `cancelled`.
///
/// Destroying the handle detaches the task, which runs on.
template <class T = void> class join_handle {
    using value = detail::unit_for_void<T>;

public:
    /// A handle of no task.
    join_handle() noexcept = default;

    /// Destroys the task's coroutines and their locals, at once if it is waiting and otherwise when it
    /// next waits. That is done by the time that a join ends. A finished task keeps its result.
    void abort() const noexcept { rt_abort(task_.get()); }

    /// Whether a join would end at once.
    bool is_finished() const noexcept { return rt_task_is_finished(task_.get()); }

    /// The id by which reports name the task, or 0 if there is none.
    std::uint64_t id() const noexcept { return rt_task_id(task_.get()); }

    /// Blocks the thread until the task ends. Inside a task it throws: use `co_await` there.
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
        return detail::some(detail::unpack_result<value>(status, result));
    }

private:
    friend class runtime_view;
    friend class task_set<T>;

    explicit join_handle(rt_task *task) noexcept : task_(task) {}

    std::optional<value> block(std::int64_t timeout) {
        void *result = nullptr;
        rt_status status = detail::outside_a_task(rt_join(task_.get(), timeout, &result));
        if (status == RT_E_TIMEOUT) return std::nullopt;
        return detail::some(detail::unpack_result<value>(status, result));
    }

    detail::unique<rt_task, rt_task_free> task_;
};

} // namespace rt
