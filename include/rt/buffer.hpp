// The arguments of reads and writes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

namespace rt {
namespace detail {

template <class T, class Plain = std::remove_const_t<T>>
concept byte_like = std::same_as<Plain, char> || std::same_as<Plain, unsigned char> ||
                    std::same_as<Plain, signed char> || std::same_as<Plain, std::byte>;

template <class I>
concept byte_iterator = std::contiguous_iterator<I> && byte_like<std::remove_reference_t<std::iter_reference_t<I>>>;

template <class R>
concept byte_range = std::ranges::sized_range<R> && byte_iterator<std::ranges::iterator_t<R>>;

} // namespace detail

/// Room to read into: any contiguous range of `char`, `std::uint8_t` or `std::byte`, or `{pointer, size}`.
/// It must outlive the future, so a temporary container is refused.
class mutable_buffer {
public:
    template <detail::byte_range R> mutable_buffer(R &&room) : bytes_(std::as_writable_bytes(std::span(room))) {
        static_assert(std::ranges::borrowed_range<R>, "a temporary would be gone before the read: name the buffer");
    }
    template <detail::byte_iterator I>
    mutable_buffer(I first, std::size_t size) : mutable_buffer(std::span(first, size)) {}
    template <detail::byte_iterator I> mutable_buffer(I first, I last) : mutable_buffer(std::span(first, last)) {}

    void *data() const noexcept { return bytes_.data(); }
    std::size_t size() const noexcept { return bytes_.size(); }

private:
    std::span<std::byte> bytes_;
};

/// Bytes to write: the same, or text. A `char` array or pointer ends at its first NUL.
/// The future takes over a temporary container. Anything else must outlive the future.
class const_buffer {
public:
    template <class T>
        requires detail::byte_range<T> || std::convertible_to<T, std::string_view>
    const_buffer(T &&source) {
        if constexpr (std::is_class_v<T> && !std::ranges::borrowed_range<T>) {
            // On the heap, since a short string's bytes would move with the future.
            auto owned = std::make_shared<std::remove_const_t<T>>(std::forward<T>(source));
            bytes_ = view(*owned);
            owner_ = std::move(owned);
        } else {
            bytes_ = view(source);
        }
    }
    template <detail::byte_iterator I> const_buffer(I first, std::size_t size) : const_buffer(std::span(first, size)) {}
    template <detail::byte_iterator I> const_buffer(I first, I last) : const_buffer(std::span(first, last)) {}

    const void *data() const noexcept { return bytes_.data(); }
    std::size_t size() const noexcept { return bytes_.size(); }

    /// An `operation`'s `finish`, made to keep these bytes alive.
    auto kept_by(auto finish) noexcept {
        return [finish, owner = std::move(owner_)](const auto &result) { return finish(result); };
    }

private:
    template <class T> static std::span<const std::byte> view(T &source) {
        if constexpr (std::is_bounded_array_v<T> && std::convertible_to<T &, std::string_view>) {
            return std::as_bytes(std::span(source + 0, std::find(source, std::end(source), '\0')));
        } else if constexpr (detail::byte_range<T &>) {
            return std::as_bytes(std::span(std::ranges::data(source), std::ranges::size(source)));
        } else {
            std::string_view text = source;
            return view(text);
        }
    }

    std::span<const std::byte> bytes_;
    std::shared_ptr<const void> owner_;
};

namespace detail {

template <class R>
concept range_of_buffers =
    std::ranges::input_range<R> && std::convertible_to<std::ranges::range_reference_t<R>, const_buffer>;

template <class R> std::vector<const_buffer> buffers_of(R &&range) {
    constexpr bool dies = !std::ranges::borrowed_range<R> && std::is_reference_v<std::ranges::range_reference_t<R>>;
    static_assert(!dies || !std::ranges::view<R>, "this temporary view may or may not own its buffers: name it");
    std::vector<const_buffer> buffers;
    for (auto &&each : range) {
        if constexpr (dies) buffers.emplace_back(std::move(each));
        else buffers.emplace_back(std::forward<decltype(each)>(each));
    }
    return buffers;
}

} // namespace detail

} // namespace rt
