// Channels of any movable type.
#pragma once

#include <array>
#include <bit>
#include <cstring>

#include "operation.hpp"

namespace rt {
namespace detail {

// Owns a `T` in the form of rt.h's messages: in the pointer itself if it fits, and else behind it.
template <class T> class message {
    static constexpr bool fits = std::is_trivial_v<T> && sizeof(T) <= sizeof(void *);

public:
    static void drop([[maybe_unused]] void *raw) noexcept {
        if constexpr (!fits) delete static_cast<T *>(raw);
    }

    template <class U> static message pack(U &&value) {
        void *raw = nullptr;
        if constexpr (fits) {
            T converted = std::forward<U>(value);
            std::memcpy(&raw, &converted, sizeof converted);
        } else if constexpr (std::is_same_v<std::remove_cvref_t<U>, T>) {
            raw = new T(std::forward<U>(value));
        } else {
            // Only an implicit conversion, as for an argument.
            raw = new T([&]() -> T { return std::forward<U>(value); }());
        }
        return message(raw);
    }

    explicit message(void *raw) noexcept : raw_(raw) {}

    // The value, to be moved from while this lives.
    std::conditional_t<fits, T, T &&> unpack() {
        if constexpr (fits) {
            std::array<unsigned char, sizeof(T)> bytes;
            void *raw = get();
            std::memcpy(bytes.data(), &raw, sizeof(T));
            return std::bit_cast<T>(bytes);
        } else {
            return std::move(*static_cast<T *>(get()));
        }
    }

    void *get() const noexcept { return raw_.get(); }
    void release() noexcept { raw_.release(); }

private:
    unique<void, drop> raw_;
};

} // namespace detail

/// What became of a `try_send`.
enum class send_status { sent, full, closed };

/// Sends on a channel. The channel ends once every copy of its sender is gone.
template <class T> class sender : public detail::shared<rt_sender, rt_sender_clone, rt_sender_free> {
public:
    using shared::shared;

    /// Waits for room and sends. Gives false if the channel is closed.
    ///
    /// If it gives false or is cancelled, the value was not sent, and is destroyed with the future.
    template <std::convertible_to<T> U = T> [[nodiscard]] future_of<bool> auto send(U &&value) const {
        auto message = detail::message<T>::pack(std::forward<U>(value));
        void *raw = message.get();
        auto finish = [unsent = std::move(message)](const rt_result &result) mutable {
            bool sent = detail::succeeded(result.status, RT_E_CLOSED);
            if (sent) unsent.release();
            return sent;
        };
        auto sending = detail::start(std::move(finish), rt_send, native_handle(), raw);
        return detail::made_from<decltype(sending), U>(std::move(sending));
    }

    /// Sends if there is room. If not, `value` is left as it was.
    send_status try_send(T &&value) const {
        auto message = detail::message<T>::pack(std::move(value));
        rt_status status = rt_try_send(native_handle(), message.get());
        if (status != RT_OK) put_back(value, message);
        return conclude(status, message);
    }

    send_status try_send(const T &value) const {
        auto message = detail::message<T>::pack(value);
        return conclude(rt_try_send(native_handle(), message.get()), message);
    }

private:
    static void put_back(T &value, detail::message<T> &message) {
        if constexpr (std::is_move_assignable_v<T>) {
            value = message.unpack();
        } else {
            // It has a const or a reference member. An exception would leave the caller a destroyed object.
            [&]() noexcept {
                std::destroy_at(std::addressof(value));
                std::construct_at(std::addressof(value), message.unpack());
            }();
        }
    }

    static send_status conclude(rt_status status, detail::message<T> &message) {
        if (status == RT_OK) return message.release(), send_status::sent;
        if (status == RT_E_WOULD_BLOCK) return send_status::full;
        if (status == RT_E_CLOSED) return send_status::closed;
        detail::fail(status);
    }
};

/// Receives from a channel. Each message goes to one of its copies.
template <class T> class receiver : public detail::shared<rt_receiver, rt_receiver_clone, rt_receiver_free> {
public:
    using shared::shared;

    /// Gives the next message, or `nullopt` once there is none and none can come. It is cancel-safe.
    future_of<std::optional<T>> auto recv() const {
        auto finish = [](const rt_result &result) { return received(result.status, result.value); };
        return detail::start(finish, rt_recv, native_handle());
    }

    /// Gives a message if one is there.
    std::optional<T> try_recv() const {
        void *raw = nullptr;
        rt_status status = rt_try_recv(native_handle(), &raw);
        if (status == RT_E_WOULD_BLOCK) return std::nullopt;
        return received(status, raw);
    }

    /// Refuses further messages. Those already sent can still be received.
    void close() const noexcept { rt_receiver_close(native_handle()); }

private:
    static std::optional<T> received(rt_status status, void *raw) {
        if (!detail::succeeded(status, RT_E_CLOSED)) return std::nullopt;
        return detail::some(detail::message<T>(raw).unpack());
    }
};

/// The two ends of a channel, as in `auto [tx, rx] = rt::channel<int>(16)`.
template <class T> using channel_ends = std::pair<sender<T>, receiver<T>>;

namespace detail {

template <class T, class Function, class... Arguments> channel_ends<T> open(Function function, Arguments... arguments) {
    rt_sender *sending;
    auto *receiving = output<rt_receiver *>(function, arguments..., message<T>::drop, &sending);
    return {sender<T>(sending), receiver<T>(receiving)};
}

} // namespace detail

/// A channel that holds `capacity` messages, which must be at least one.
template <class T> channel_ends<T> channel(std::size_t capacity) { return detail::open<T>(rt_channel_new, capacity); }

/// A channel whose senders never wait.
template <class T> channel_ends<T> unbounded_channel() { return channel<T>(RT_UNBOUNDED); }

/// A channel that closes after one message.
template <class T> channel_ends<T> oneshot() { return detail::open<T>(rt_oneshot_new); }

} // namespace rt
