// TCP, and the readiness of any other descriptor. What the OS refuses is a `std::system_error`.
#pragma once

#include <cstddef>
#include <string>

#include "buffer.hpp"
#include "operation.hpp"
#include "runtime.hpp"

namespace rt {

/// One end of a connection. The host is numeric.
struct address {
    std::string host;
    std::uint16_t port;

    bool operator==(const address &) const = default;
};

namespace detail {

template <class Function, class Socket> address address_of(Function function, Socket *socket) {
    auto native = output<rt_address>(function, socket);
    return {native.host, native.port};
}

} // namespace detail

/// A connection, which closes with its last copy. One task may read while another writes.
///
/// Reads are served in the order in which they were first awaited or spawned, and so are writes.
class tcp_stream : public detail::shared<rt_tcp, rt_tcp_clone, rt_tcp_free> {
public:
    using shared::shared;

    /// Connects to a host name or a numeric address, and gives a `tcp_stream`.
    static future auto connect(const std::string &host, std::uint16_t port,
                               const runtime_view &on = current_runtime()) {
        const char *name = detail::c_string(host);
        return detail::start(detail::to_owner<tcp_stream, rt_tcp>, rt_connect, on.native_handle(), name, port);
    }

    /// Gives the number of bytes read, which is zero at the end of the stream. It is cancel-safe.
    future_of<std::size_t> auto read(mutable_buffer buffer) const {
        return detail::start(detail::to_size, rt_tcp_read, native_handle(), buffer.data(), buffer.size());
    }

    /// Writes some of the bytes, and gives their number. It is cancel-safe.
    future_of<std::size_t> auto write(const_buffer bytes) const {
        return detail::start(bytes.kept_by(detail::to_size), rt_tcp_write, native_handle(), bytes.data(), bytes.size());
    }

    /// Writes all of the bytes. It is not cancel-safe: some of them may have been written.
    future_of<unit> auto write_all(const_buffer bytes) const {
        return detail::start(bytes.kept_by(detail::to_unit), rt_tcp_write_all, native_handle(), bytes.data(),
                             bytes.size());
    }

    /// Ends the stream that the peer reads. This side can still read.
    void shutdown() const { detail::check(rt_tcp_shutdown(native_handle())); }

    /// Turns Nagle's algorithm off, or on again.
    void set_nodelay(bool nodelay) const { detail::check(rt_tcp_set_nodelay(native_handle(), nodelay)); }

    address local_address() const { return detail::address_of(rt_tcp_local_address, native_handle()); }
    address peer_address() const { return detail::address_of(rt_tcp_peer_address, native_handle()); }

    /// The descriptor, for other socket options. The stream still owns it.
    int fd() const { return detail::output<int>(rt_tcp_fd, native_handle()); }
};

/// A listening socket.
class tcp_listener {
public:
    /// Port 0 picks a free port. Inside a task the host must be numeric, since looking up a name blocks.
    tcp_listener(const std::string &host, std::uint16_t port, const runtime_view &on = current_runtime())
        : listener_(detail::output<rt_listener *>(rt_listen, on.native_handle(), detail::c_string(host), port)) {}

    /// Waits for a connection. It is cancel-safe.
    future_of<tcp_stream> auto accept() const {
        return detail::start(detail::to_owner<tcp_stream, rt_tcp>, rt_accept, listener_.get());
    }

    address local_address() const { return detail::address_of(rt_listener_address, listener_.get()); }

private:
    detail::unique<rt_listener, rt_listener_free> listener_;
};

/// Waits for a descriptor that stays yours. Both waits are level-triggered and cancel-safe.
class fd_watch {
public:
    explicit fd_watch(int fd, const runtime_view &on = current_runtime())
        : watch_(detail::output<rt_watch *>(rt_watch_new, on.native_handle(), fd)) {}

    future_of<unit> auto readable() const { return detail::start(detail::to_unit, rt_watch_readable, watch_.get()); }
    future_of<unit> auto writable() const { return detail::start(detail::to_unit, rt_watch_writable, watch_.get()); }

private:
    detail::unique<rt_watch, rt_watch_free> watch_;
};

} // namespace rt
