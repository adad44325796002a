// Waiting for a descriptor or a signal.
#pragma once

#include "operation.hpp"
#include "runtime.hpp"

namespace rt {

/// Waits for a descriptor that stays yours. The waits are level-triggered and cancel-safe.
class fd_watch {
public:
    /// Holds a duplicate, so `fd` may be closed first.
    explicit fd_watch(int fd, const runtime_view &on = current_runtime())
        : watch_(detail::output<rt_watch *>(rt_watch_new, on.native_handle(), fd)) {}

    /// Holds no duplicate. Destroy it before `fd` is closed: its waits then throw `RT_E_CLOSED`.
    [[nodiscard]] static fd_watch borrow(int fd, const runtime_view &on = current_runtime()) {
        return fd_watch(owner(detail::output<rt_watch *>(rt_watch_borrow, on.native_handle(), fd)));
    }

    future_of<unit> auto readable() const { return detail::start(detail::to_unit, rt_watch_readable, watch_.get()); }
    future_of<unit> auto writable() const { return detail::start(detail::to_unit, rt_watch_writable, watch_.get()); }

    /// Waits for any of the `RT_WATCH_` events, and gives those that are ready. It saves a system call,
    /// but now and then the call that follows gives `EAGAIN`.
    future_of<std::uint32_t> auto ready(std::uint32_t events) const {
        auto finish = [](const rt_result &result) { return std::uint32_t(detail::to_size(result)); };
        return detail::start(finish, rt_watch_ready, watch_.get(), events);
    }

private:
    using owner = detail::unique<rt_watch, rt_watch_free>;

    explicit fd_watch(owner watch) noexcept : watch_(std::move(watch)) {}

    owner watch_;
};

/// Hears a signal, such as `SIGTERM`. The signal's default action never comes back: see `rt_signal_new`.
class signal_watch {
public:
    explicit signal_watch(int number, const runtime_view &on = current_runtime())
        : signal_(detail::output<rt_signal *>(rt_signal_new, on.native_handle(), number)) {}

    /// Ends once the signal has arrived, since the last `recv` ended or this was made. Several arrivals
    /// may count as one. It is cancel-safe.
    future_of<unit> auto recv() const { return detail::start(detail::to_unit, rt_signal_recv, signal_.get()); }

private:
    detail::unique<rt_signal, rt_signal_free> signal_;
};

} // namespace rt
