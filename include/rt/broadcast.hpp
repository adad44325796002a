// Channels on which every subscriber gets a copy of a message.
#pragma once

#include <atomic>

#include "operation.hpp"

namespace rt {

/// What a subscriber receives.
template <class T> struct delivery {
    T value;
    /// How many messages of a `broadcast` it has missed, by being too slow, since the one before.
    std::size_t missed;
};

namespace detail {

// A message. The library only counts references to it, since a copy constructor may throw or block.
template <class T> struct published {
    static void *share(void *raw) noexcept { return static_cast<published *>(raw)->references++, raw; }

    static void drop(void *raw) noexcept {
        if (--static_cast<published *>(raw)->references == 0) delete static_cast<published *>(raw);
    }

    using reference = unique<published, drop>;

    explicit published(T &&from) : value(std::move(from)) {}

    const T value;
    std::atomic<std::size_t> references = 1;
};

template <class T> class publisher;

} // namespace detail

/// One reader of a `broadcast` or a `latest`.
template <class T> class subscriber {
public:
    /// Gives the next message, or `nullopt` once there is none and none can come. It is cancel-safe.
    future_of<std::optional<delivery<T>>> auto recv() const {
        auto finish = [](const rt_result &result) -> std::optional<delivery<T>> {
            if (!detail::succeeded(result.status, RT_E_CLOSED)) return std::nullopt;
            typename detail::published<T>::reference message(static_cast<detail::published<T> *>(result.value));
            return delivery<T>{message->value, result.size};
        };
        return detail::start(finish, rt_subscriber_recv, subscriber_.get());
    }

private:
    friend detail::publisher<T>;
    explicit subscriber(rt_subscriber *handle) noexcept : subscriber_(handle) {}

    detail::unique<rt_subscriber, rt_subscriber_free> subscriber_;
};

namespace detail {

template <class T> class publisher : public shared<rt_publisher, rt_publisher_clone, rt_publisher_free> {
    static_assert(std::is_copy_constructible_v<T>, "each subscriber gets a copy: publish a std::shared_ptr");

public:
    /// Sends to every subscriber, if there is any. It never waits.
    void publish(T value) const {
        typename message::reference sent(new message(std::move(value)));
        check(rt_publish(native_handle(), sent.get()));
        sent.release();
    }

    [[nodiscard]] subscriber<T> subscribe() const {
        return subscriber<T>(output<rt_subscriber *>(rt_subscribe, native_handle()));
    }

protected:
    using message = published<T>;

    publisher(auto function, auto argument)
        : shared(output<rt_publisher *>(function, argument, message::share, message::drop)) {}
};

} // namespace detail

/// A channel whose subscribers get what is published after they subscribe. It ends once every copy of this is gone.
template <class T> class broadcast : public detail::publisher<T> {
public:
    /// It keeps at most `capacity` messages, rounded up to a power of two: then the oldest goes.
    explicit broadcast(std::size_t capacity) : detail::publisher<T>(rt_broadcast_new, capacity) {}
};

/// A watch channel: as `broadcast`, but it keeps only its latest message, which a new subscriber gets at once.
template <class T> class latest : public detail::publisher<T> {
    using message = detail::published<T>;

public:
    explicit latest(T first) : latest(std::in_place, typename message::reference(new message(std::move(first)))) {}

    /// A copy of the current message.
    T get() const {
        void *raw = detail::output<void *>(rt_latest_get, this->native_handle());
        return typename message::reference(static_cast<message *>(raw))->value;
    }

private:
    latest(std::in_place_t, typename message::reference first) : detail::publisher<T>(rt_latest_new, first.get()) {
        first.release();
    }
};

} // namespace rt
