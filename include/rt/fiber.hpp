// A function that runs as a fiber.
//
// rt.h does not free a fiber's value if nobody takes it, as when the fiber is detached or in a set. So
// an ordinary task, the owner, keeps the function and its result. It starts the fiber and joins it,
// and it is the task that a `join_handle` joins.
//
// 1. A running fiber borrows from its owner, as in stopper.hpp. Its hold does wait for the scheduler,
//    but a shutdown takes every started fiber to its end, and no destructor blocks on an owner.
// 2. A handle aborts the fiber and not the owner, so that its join runs the fiber's runtime until the
//    fiber has ended. Only a shutdown or a set cancels the owner.
#pragma once

#include <atomic>
#include <string>

#include "future.hpp"
#include "ownership.hpp"
#include "stopper.hpp"
#include "unhandled.hpp"

namespace rt::detail {

struct fiber_options {
    std::string name;
    std::size_t stack_size;
    void (*function)();
};

// What an owner shares with its fiber and its handle.
class fiber {
public:
    static void release(void *self) noexcept {
        if (--static_cast<fiber *>(self)->references_ == 0) delete static_cast<fiber *>(self);
    }

    using reference = unique<fiber, release>;

    reference share() noexcept { return references_++, reference(this); }

    void abort() noexcept {
        std::unique_lock held(lock_);
        aborted_ = true;
        rt_task *task = task_.get();
        held.unlock();
        rt_abort(task);
    }

    // Whether `run(work)` has returned. The owner's first poll starts it.
    bool poll(rt_context *cx, const fiber_options &options, void (*run)(void *), void *work) {
        if (!task_) run_ = run, work_ = work, start(options);
        return succeeded(rt_join_poll(task_.get(), cx, nullptr), RT_PENDING);
    }

    void stop(stopper &borrowers) noexcept {
        std::unique_lock held(lock_);
        aborted_ = true;
        if (running_) hold_ = borrowers.new_hold();
        held.unlock();
        rt_abort(task_.get());
    }

private:
    void start(const fiber_options &options) {
        rt_spawn_options native{};
        native.size = sizeof native;
        if (!options.name.empty()) native.name = options.name.c_str();
        native.stack_size = options.stack_size;
        native.function = options.function;
        native.drop_arg = release;
        reference argument = share();
        rt_task *task;
        rt_status status = rt_spawn_fiber(rt_runtime_current(), &native, enter, argument.get(), &task);
        if (!succeeded(status, RT_E_SHUTDOWN)) throw cancelled();
        argument.release();
        std::unique_lock held(lock_);
        task_.reset(task);
        bool aborted = aborted_;
        held.unlock();
        if (aborted) rt_abort(task);
    }

    static void *enter(void *argument) noexcept {
        reference self(static_cast<fiber *>(argument));
        std::unique_lock held(self->lock_);
        // The owner, and so the work, may be gone.
        if (self->aborted_) return nullptr;
        self->running_ = true;
        held.unlock();
        self->run_(self->work_);
        held.lock();
        self->running_ = false;
        auto hold = std::move(self->hold_);
        held.unlock();
        return nullptr;
    }

    std::atomic<int> references_ = 1;
    std::mutex lock_;
    bool aborted_ = false;
    bool running_ = false;
    stopper::hold hold_;
    // Only the owner writes these.
    unique<rt_task, rt_task_free> task_;
    void (*run_)(void *) = nullptr;
    void *work_ = nullptr;
};

// The owner's future. It stays where it is from its first poll.
template <class Call> class on_fiber {
    static_assert(!future<std::invoke_result_t<Call &>>, "a fiber cannot be a coroutine: use rt::spawn");
    using value = unit_for_void<std::invoke_result_t<Call &>>;

public:
    on_fiber(Call &&call, const char *name, std::size_t stack_size, void (*function)())
        : call_(std::move(call)), options_{name ? name : "", stack_size, function} {}
    on_fiber(on_fiber &&) = default;
    ~on_fiber() { report_unhandled(result_.exception); }

    std::optional<value> poll(rt_context *cx) {
        if (!fiber_->poll(cx, options_, run, this)) return std::nullopt;
        if (result_.exception) std::rethrow_exception(std::exchange(result_.exception, nullptr));
        if (!result_.value) throw cancelled();
        return std::move(result_.value);
    }

    void stop_borrowers(stopper &borrowers) noexcept { fiber_->stop(borrowers); }
    fiber::reference share_fiber() noexcept { return fiber_->share(); }

private:
    static void run(void *work) noexcept {
        auto &self = *static_cast<on_fiber *>(work);
        try {
            self.result_.value.emplace(detail::call_for_value(*self.call_));
        } catch (...) {
            self.result_.exception = std::current_exception();
        }
        self.call_.reset();
    }

    std::optional<Call> call_;
    fiber_options options_;
    outcome<value> result_;
    fiber::reference fiber_{new fiber};
};

} // namespace rt::detail
