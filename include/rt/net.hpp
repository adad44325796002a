// Sockets that are bound to an address. What the OS refuses is a `std::system_error`.
#pragma once

#include "stream.hpp"

namespace rt {

/// How to bind a socket, as in `rt::listener("::", 80, {.reuse_port = true})`.
struct bind_options {
    /// `SO_REUSEPORT`: sockets that all set it may share a port.
    bool reuse_port = false;
    /// `IPV6_V6ONLY`: a socket with an IPv6 address takes no IPv4 traffic.
    bool ipv6_only = false;
    /// How many connections may wait for a listener. By default the most that the system allows.
    std::uint32_t backlog = 0;
};

namespace detail {

inline std::uint32_t flags_of(const bind_options &chosen) noexcept {
    return (chosen.reuse_port ? RT_BIND_REUSE_PORT : 0u) | (chosen.ipv6_only ? RT_BIND_IPV6_ONLY : 0u);
}

} // namespace detail

/// A socket that accepts TCP or Unix connections.
class listener {
public:
    /// Port 0 picks a free port. Inside a task the host must be numeric, since looking up a name blocks.
    listener(const std::string &host, std::uint16_t port, const runtime_view &on = current_runtime())
        : listener(host, port, bind_options(), on) {}

    listener(const std::string &host, std::uint16_t port, const bind_options &chosen,
             const runtime_view &on = current_runtime())
        : listener(detail::output<rt_listener *>(rt_listen_with, on.native_handle(), detail::c_string(host), port,
                                                 detail::flags_of(chosen), chosen.backlog)) {}

    /// Listens on a Unix socket. Nothing may be at `path`, and the file is yours to remove afterwards.
    [[nodiscard]] static listener bind_unix(const std::string &path, std::uint32_t backlog = 0,
                                            const runtime_view &on = current_runtime()) {
        const char *name = detail::c_string(path);
        return listener(detail::output<rt_listener *>(rt_listen_unix, on.native_handle(), name, backlog));
    }

    /// As `stream::adopt`, for a socket that is listening.
    [[nodiscard]] static listener adopt(int fd, const runtime_view &on = current_runtime()) {
        return listener(detail::output<rt_listener *>(rt_listener_adopt, on.native_handle(), fd));
    }

    /// Waits for a connection. It is cancel-safe. After a `std::system_error` the listener still works,
    /// and a loop that goes straight on does not spin.
    future_of<stream> auto accept() const {
        return detail::start(detail::to_owner<stream, rt_stream>, rt_accept, listener_.get());
    }

    /// Closes the socket now. Accepts, waiting or later, throw `RT_E_CLOSED`.
    void close() const noexcept { rt_listener_close(listener_.get()); }

    address local_address() const { return detail::address_of(rt_listener_address, listener_.get()); }

    /// The descriptor, for other options. The listener still owns it.
    int fd() const { return detail::output<int>(rt_listener_fd, listener_.get()); }

private:
    explicit listener(rt_listener *handle) noexcept : listener_(handle) {}

    detail::unique<rt_listener, rt_listener_free> listener_;
};

using tcp_listener = listener;

/// A UDP socket. Its sends and receives are cancel-safe, and it still works after a `std::system_error`.
class udp_socket {
public:
    /// Binds as a `listener` does.
    udp_socket(const std::string &host, std::uint16_t port, const runtime_view &on = current_runtime())
        : udp_socket(host, port, bind_options(), on) {}

    udp_socket(const std::string &host, std::uint16_t port, const bind_options &chosen,
               const runtime_view &on = current_runtime())
        : udp_socket(detail::output<rt_udp *>(rt_udp_bind, on.native_handle(), detail::c_string(host), port,
                                              detail::flags_of(chosen))) {}

    /// As `stream::adopt`, for a datagram socket.
    [[nodiscard]] static udp_socket adopt(int fd, const runtime_view &on = current_runtime()) {
        return udp_socket(detail::output<rt_udp *>(rt_udp_adopt, on.native_handle(), fd));
    }

    /// Makes a numeric address the target of `send`, and the only sender that is heard.
    void connect(const std::string &host, std::uint16_t port) const {
        rt_address peer = detail::to_native(host, port);
        detail::check(rt_udp_connect(udp_.get(), &peer));
    }

    /// Sends one datagram from a connected socket.
    future_of<unit> auto send(const_buffer bytes) const {
        return detail::start(bytes.kept_by(detail::to_unit), rt_udp_send, udp_.get(), bytes.data(), bytes.size(),
                             nullptr);
    }

    /// Sends one datagram to a numeric address.
    // It takes no `address`, which is an aggregate: see `fragile_argument`.
    future_of<unit> auto send_to(const_buffer bytes, const std::string &host, std::uint16_t port) const {
        rt_address to = detail::to_native(host, port);
        return detail::start(bytes.kept_by(detail::to_unit), rt_udp_send, udp_.get(), bytes.data(), bytes.size(), &to);
    }

    /// Receives one datagram, and gives its size. One that does not fit is taken, and throws `EMSGSIZE`.
    future_of<std::size_t> auto recv(mutable_buffer buffer) const {
        return detail::start(detail::to_size, rt_udp_recv, udp_.get(), buffer.data(), buffer.size(), nullptr);
    }

    /// As `recv`, and gives the sender too.
    future_of<std::pair<std::size_t, address>> auto recv_from(mutable_buffer buffer) const {
        // On the heap, since the future may move.
        auto owned = std::make_unique<rt_address>();
        rt_address *from = owned.get();
        auto finish = [owned = std::move(owned)](const rt_result &result) {
            return detail::check(result), std::pair(result.size, detail::from_native(*owned));
        };
        return detail::start(std::move(finish), rt_udp_recv, udp_.get(), buffer.data(), buffer.size(), from);
    }

    /// Closes the socket now. Sends and receives, waiting or later, throw `RT_E_CLOSED`.
    void close() const noexcept { rt_udp_close(udp_.get()); }

    address local_address() const { return detail::address_of(rt_udp_address, udp_.get()); }

    /// The descriptor, for multicast and other options. The socket still owns it.
    int fd() const { return detail::output<int>(rt_udp_fd, udp_.get()); }

private:
    explicit udp_socket(rt_udp *handle) noexcept : udp_(handle) {}

    detail::unique<rt_udp, rt_udp_free> udp_;
};

} // namespace rt
