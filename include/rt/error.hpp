// The exceptions that stand for rt.h's statuses.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

#include "../rt.h"

namespace rt {

/// A failure that rt reports. What the OS refuses is a `std::system_error` instead.
class error : public std::runtime_error {
public:
    explicit error(rt_status status) : error(status, rt_status_message(status)) {}
    error(rt_status status, const char *message) : runtime_error(message), status_(status) {}

    /// One of the `RT_E_` constants.
    rt_status status() const noexcept { return status_; }

private:
    rt_status status_;
};

/// Thrown at the join of a task that was aborted, or dropped by a shutdown.
class cancelled : public error {
public:
    cancelled() : error(RT_E_CANCELLED) {}
};

/// An `RT_E_` constant as an error code.
inline std::error_code status_code(rt_status status) noexcept {
    static const struct : std::error_category {
        const char *name() const noexcept override { return "rt"; }
        std::string message(int value) const override { return rt_status_message(value); }
    } category;
    return {status, category};
}

namespace detail {

[[noreturn]] inline void fail(rt_status status, int os_error) {
    if (status == RT_E_IO) throw std::system_error(os_error, std::generic_category());
    if (status == RT_E_CANCELLED) throw cancelled();
    if (status == RT_E_INVALID) throw error(status, rt_last_error());
    throw error(status);
}

// Inlined in a coroutine, this could read the `errno` of a thread that the coroutine has left.
[[noreturn, gnu::noinline]] inline void fail(rt_status status) { fail(status, errno); }

inline void check(rt_status status) {
    if (status != RT_OK) fail(status);
}

inline void check(const rt_result &result) {
    if (result.status != RT_OK) fail(result.status, result.os_error);
}

// For a call that blocks the thread, where rt.h's advice would be to poll.
inline rt_status outside_a_task(rt_status status) {
    if (status != RT_E_WOULD_DEADLOCK) return status;
    throw error(status, "cannot block inside a task: use co_await in place of join(), wait() or block_on()");
}

// Whether a call succeeded, where `refusal` is an answer and not an error.
inline bool succeeded(rt_status status, rt_status refusal) {
    if (status != refusal) check(status);
    return status != refusal;
}

} // namespace detail
} // namespace rt
