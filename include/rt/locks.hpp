// A mutex and a semaphore that may be held across a `co_await`. Both serve waiters in order.
#pragma once

#include "operation.hpp"

namespace rt {

/// Copies refer to one mutex.
class mutex : public detail::shared<rt_mutex, rt_mutex_clone, rt_mutex_free> {
    static void unlock_and_free(rt_mutex *locked) noexcept {
        rt_mutex_unlock(locked);
        rt_mutex_free(locked);
    }

public:
    /// Holds the mutex until it is destroyed.
    class [[nodiscard]] guard {
    public:
        /// Unlocks now.
        void unlock() noexcept { locked_.reset(); }

    private:
        friend mutex;
        explicit guard(rt_mutex *locked) noexcept : locked_(locked) {}

        detail::unique<rt_mutex, unlock_and_free> locked_;
    };

    using shared::shared;
    mutex() : shared(detail::output<rt_mutex *>(rt_mutex_new)) {}

    /// Waits for the mutex. It is cancel-safe, but loses its place in line.
    future_of<guard> auto lock() const {
        // An op lets go of its object as it ends, which is before this is called.
        auto finish = [self = *this](const rt_result &result) mutable {
            return detail::check(result), guard(self.release());
        };
        return detail::start(std::move(finish), rt_mutex_lock, native_handle());
    }

    /// Takes the mutex if it is free.
    [[nodiscard]] std::optional<guard> try_lock() const {
        if (!detail::succeeded(rt_mutex_try_lock(native_handle()), RT_E_WOULD_BLOCK)) return std::nullopt;
        return guard(mutex(*this).release());
    }
};

/// Copies refer to one semaphore.
class semaphore : public detail::shared<rt_semaphore, rt_semaphore_clone, rt_semaphore_free> {
    struct give_back {
        std::uint32_t count;

        void operator()(rt_semaphore *source) const noexcept {
            rt_semaphore_release(source, count);
            rt_semaphore_free(source);
        }
    };

public:
    /// Holds permits until it is destroyed.
    class [[nodiscard]] permit {
    public:
        /// Gives the permits back now.
        void release() noexcept { source_.reset(); }

        /// Never gives them back.
        void forget() noexcept { rt_semaphore_free(source_.release()); }

    private:
        friend semaphore;
        permit(rt_semaphore *source, std::uint32_t count) noexcept : source_(source, {count}) {}

        std::unique_ptr<rt_semaphore, give_back> source_;
    };

    explicit semaphore(std::size_t permits) : shared(detail::output<rt_semaphore *>(rt_semaphore_new, permits)) {}

    /// Waits for permits, and throws if the semaphore is closed. It is cancel-safe, but loses its place in line.
    future_of<permit> auto acquire(std::uint32_t count = 1) const {
        auto finish = [self = *this, count](const rt_result &result) mutable {
            return detail::check(result), permit(self.release(), count);
        };
        return detail::start(std::move(finish), rt_semaphore_acquire, native_handle(), count);
    }

    /// Takes permits if they are free.
    [[nodiscard]] std::optional<permit> try_acquire(std::uint32_t count = 1) const {
        if (!detail::succeeded(rt_semaphore_try_acquire(native_handle(), count), RT_E_WOULD_BLOCK)) return std::nullopt;
        return permit(semaphore(*this).release(), count);
    }

    void add_permits(std::uint32_t count) const { detail::check(rt_semaphore_release(native_handle(), count)); }
    std::size_t available_permits() const noexcept { return rt_semaphore_available(native_handle()); }

    /// Makes every `acquire` throw, those that are waiting included.
    void close() const noexcept { rt_semaphore_close(native_handle()); }
};

} // namespace rt
