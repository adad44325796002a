// Network addresses, and looking up names.
#pragma once

#include <string>
#include <vector>

#include "operation.hpp"
#include "runtime.hpp"

namespace rt {

/// One end of a connection, or of a datagram's path. The host is numeric.
struct address {
    std::string host;
    std::uint16_t port;

    bool operator==(const address &) const = default;
};

namespace detail {

inline address from_native(const rt_address &native) { return {native.host, native.port}; }

inline rt_address to_native(const std::string &host, std::uint16_t port) {
    rt_address native{{}, port};
    if (host.size() >= sizeof native.host) throw error(RT_E_INVALID, "this host is too long to be a numeric address");
    std::memcpy(native.host, c_string(host), host.size());
    return native;
}

template <class Function, class Socket> address address_of(Function function, Socket *socket) {
    return from_native(output<rt_address>(function, socket));
}

} // namespace detail

/// Looks up a name on the blocking pool. Gives its first 256 addresses, each with `port`, or throws
/// `RT_E_UNKNOWN_HOST`.
inline future_of<std::vector<address>> auto lookup(const std::string &host, std::uint16_t port,
                                                   const runtime_view &on = current_runtime()) {
    std::vector<rt_address> found(256);
    rt_address *first = found.data();
    std::size_t capacity = found.size();
    auto finish = [found = std::move(found)](const rt_result &result) {
        std::vector<address> all(detail::to_size(result));
        for (std::size_t i = 0; i < all.size(); i++) all[i] = detail::from_native(found[i]);
        return all;
    };
    const char *name = detail::c_string(host);
    return detail::start(std::move(finish), rt_lookup, on.native_handle(), name, port, first, capacity);
}

} // namespace rt
