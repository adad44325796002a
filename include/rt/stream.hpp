// Bytes in order: a connection, a pipe or a file. What the OS refuses is a `std::system_error`.
#pragma once

#include <array>
#include <vector>

#include "address.hpp"
#include "buffer.hpp"

namespace rt {

/// A TCP or Unix connection, a pipe, a file or a terminal. It closes with its last copy.
///
/// Reads are served in the order in which they were first awaited or spawned, and so are writes. One
/// task may read while another writes.
class stream : public detail::shared<rt_stream, rt_stream_clone, rt_stream_free> {
    // `slices` is room for one for each part.
    template <class Parts> auto gather(Parts parts, std::span<rt_slice> slices) const {
        for (std::size_t i = 0; i < parts.size(); i++) slices[i] = {parts[i].data(), parts[i].size()};
        auto finish = [kept = std::move(parts)](const rt_result &result) { return detail::to_unit(result); };
        return detail::start(std::move(finish), rt_write_vectored, native_handle(), slices.data(), slices.size());
    }

public:
    using shared::shared;

    /// Connects to a host name or a numeric address, and gives a `stream`.
    static future auto connect(const std::string &host, std::uint16_t port,
                               const runtime_view &on = current_runtime()) {
        const char *name = detail::c_string(host);
        return detail::start(detail::to_owner<stream, rt_stream>, rt_connect, on.native_handle(), name, port);
    }

    /// The same for a Unix socket.
    static future auto connect_unix(const std::string &path, const runtime_view &on = current_runtime()) {
        const char *name = detail::c_string(path);
        return detail::start(detail::to_owner<stream, rt_stream>, rt_connect_unix, on.native_handle(), name);
    }

    /// Opens a file as `open` does, on the blocking pool, and gives a `stream`.
    static future auto open(const std::string &path, int flags, std::uint32_t mode = 0666,
                            const runtime_view &on = current_runtime()) {
        const char *name = detail::c_string(path);
        return detail::start(detail::to_owner<stream, rt_stream>, rt_file_open, on.native_handle(), name, flags, mode);
    }

    /// Takes over a descriptor, as `rt_stream_adopt` does. If this throws, the descriptor stays yours.
    [[nodiscard]] static stream adopt(int fd, const runtime_view &on = current_runtime()) {
        return stream(detail::output<rt_stream *>(rt_stream_adopt, on.native_handle(), fd));
    }

    /// Gives the number of bytes read, which is zero at the end of the stream. It is cancel-safe.
    future_of<std::size_t> auto read(mutable_buffer buffer) const {
        return detail::start(detail::to_size, rt_read, native_handle(), buffer.data(), buffer.size());
    }

    /// Fills the buffer, or throws `RT_E_CLOSED` if the stream ends first. If it throws or is
    /// cancelled, the stream keeps what has arrived for the next read.
    future_of<unit> auto read_exact(mutable_buffer buffer) const {
        return detail::start(detail::to_unit, rt_read_exact, native_handle(), buffer.data(), buffer.size());
    }

    /// As `read_exact`, up to and including `delimiter`, which is copied. Gives the number of bytes, or zero
    /// if the stream has ended or closed with none left. A record too long for the buffer throws `EMSGSIZE`.
    future_of<std::size_t> auto read_until(mutable_buffer buffer, std::string_view delimiter) const {
        auto finish = [](const rt_result &result) {
            return result.status == RT_E_CLOSED && result.size == 0 ? 0 : detail::to_size(result);
        };
        return detail::start(finish, rt_read_until, native_handle(), buffer.data(), buffer.size(), delimiter.data(),
                             delimiter.size());
    }

    /// Writes some of the bytes, and gives their number. It is cancel-safe, except where the blocking
    /// pool serves the stream, as for a file.
    future_of<std::size_t> auto write(const_buffer bytes) const {
        return detail::start(bytes.kept_by(detail::to_size), rt_write, native_handle(), bytes.data(), bytes.size());
    }

    /// Writes all of the bytes. It is not cancel-safe: some of them may have been written.
    future_of<unit> auto write_all(const_buffer bytes) const {
        return detail::start(bytes.kept_by(detail::to_unit), rt_write_all, native_handle(), bytes.data(), bytes.size());
    }

    /// As `write_all`, for several buffers in turn, with no other write's bytes in between.
    template <std::convertible_to<const_buffer>... Parts> future_of<unit> auto write_vectored(Parts &&...parts) const {
        std::array<rt_slice, sizeof...(Parts)> slices;
        return gather(std::array<const_buffer, sizeof...(Parts)>{std::forward<Parts>(parts)...}, slices);
    }

    /// The same for a range of buffers. The future takes over the elements of a temporary container.
    template <detail::range_of_buffers R> future_of<unit> auto write_vectored(R &&range) const {
        std::vector<const_buffer> parts = detail::buffers_of(std::forward<R>(range));
        std::vector<rt_slice> slices(parts.size());
        return gather(std::move(parts), slices);
    }

    /// Reads from an offset in a file, whose position stays as it is. The count is short only at its end.
    future_of<std::size_t> auto read_at(mutable_buffer buffer, std::uint64_t offset) const {
        return detail::start(detail::to_size, rt_file_read_at, native_handle(), buffer.data(), buffer.size(), offset);
    }

    /// As `write_all`, at an offset in a file, whose position stays as it is.
    future_of<unit> auto write_at(const_buffer bytes, std::uint64_t offset) const {
        return detail::start(bytes.kept_by(detail::to_unit), rt_file_write_at, native_handle(), bytes.data(),
                             bytes.size(), offset);
    }

    /// Waits until a file's earlier writes are on the disk.
    future_of<unit> auto sync() const { return detail::start(detail::to_unit, rt_file_sync, native_handle()); }

    /// Ends the stream that the peer reads, after the writes that are in line. This side can still read.
    void shutdown() const { detail::check(rt_stream_shutdown(native_handle())); }

    /// Closes it now, for every copy. Reads and writes, waiting or later, throw `RT_E_CLOSED`.
    void close() const noexcept { rt_stream_close(native_handle()); }

    /// Turns Nagle's algorithm off, or on again. This and the addresses are for TCP only.
    void set_nodelay(bool nodelay) const { detail::check(rt_tcp_set_nodelay(native_handle(), nodelay)); }

    address local_address() const { return detail::address_of(rt_tcp_local_address, native_handle()); }
    address peer_address() const { return detail::address_of(rt_tcp_peer_address, native_handle()); }

    /// The descriptor, for other options. The stream still owns it.
    int fd() const { return detail::output<int>(rt_stream_fd, native_handle()); }
};

using tcp_stream = stream;

} // namespace rt
