// Waiting for borrowers before a future is destroyed.
//
// A borrower is a blocking job that a coroutine awaits, or a child of a scope. It runs on another
// thread, and may refer to that coroutine's frame and to its callers' frames.
//
// 1. A future that may have borrowers, or that holds other futures, has `stop_borrowers(stopper &)`.
//    Whoever is to destroy an unfinished future calls that first. It may be called again.
// 2. A borrower that is not running is destroyed in that call. One that is running keeps a `hold`
//    until it has ended. So a hold waits only for running code, and never for the scheduler, which
//    may have shut down.
// 3. The future is destroyed after the last hold: by the thread that drops it if the task is ending
//    (`lingering`), or by the task once it is woken (`draining`). A destructor can do neither, and blocks.
// 4. No hold is dropped under a lock, since that may destroy frames.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

namespace rt::detail {

class stopper {
    struct continuation {
        ~continuation() {
            if (run) run();
        }
        std::function<void()> run;
    };

public:
    using hold = std::shared_ptr<continuation>;

    // `unwinds` says that an exception is about to leave the future, and so perhaps the frame that awaits it.
    explicit stopper(bool unwinds = false) noexcept : unwinds_(unwinds) {}

    template <class F> void stop(F &future) noexcept {
        if constexpr (requires { future.stop_borrowers(*this); }) future.stop_borrowers(*this);
    }

    // Stops the future that a frame awaits, where that frame is to be destroyed too.
    template <class F> void stop_with_frame(F &future) noexcept {
        bool before = std::exchange(frame_dies_, true);
        stop(future);
        frame_dies_ = before;
    }

    // Stops an operand of a combinator. `F` is a reference if it is named, and so lives on with its frame.
    template <class F> void stop_operand(std::remove_reference_t<F> &future) noexcept {
        if (!std::is_reference_v<F> || frame_dies_) stop(future);
    }

    // A job that merely loses a race is detached, since the frame lives on.
    bool stops_jobs() const noexcept { return frame_dies_ || unwinds_; }

    hold new_hold() { return pending_ ? pending_ : pending_ = hold(new continuation); }
    bool is_held() const noexcept { return pending_ != nullptr; }

    // Calls `function` after the last hold, which may be at once.
    template <class Function> void then(Function function) noexcept {
        if (!pending_) return function();
        std::exchange(pending_, nullptr)->run = std::move(function);
    }

    // Blocks the thread until the last hold is gone.
    void block() noexcept {
        if (!pending_) return;
        std::mutex lock;
        std::condition_variable changed;
        bool ended = false;
        then([&] {
            std::lock_guard held(lock);
            ended = true;
            changed.notify_one();
        });
        std::unique_lock held(lock);
        changed.wait(held, [&] { return ended; });
    }

private:
    hold pending_;
    bool unwinds_;
    bool frame_dies_ = false;
};

} // namespace rt::detail
