// A function that runs as a fiber.
//
// rt.h frees neither the argument of a fiber that never starts nor a value that nobody takes. So an
// ordinary task, the owner, keeps the function and its result. It starts the fiber and joins it, and
// it is the task that a `join_handle` joins.
//
// 1. A running fiber borrows from its owner, as in stopper.hpp. Its hold does wait for the scheduler,
//    but a shutdown takes every started fiber to its end, and no destructor blocks on an owner.
// 2. A handle aborts the fiber and not the owner, so that its join runs the fiber's runtime until the
//    fiber has ended. Only a shutdown or a set cancels the owner.
// 3. A cancelled owner cannot learn whether a fiber that has not started still will. So the fiber's
//    argument is no pointer but a key in a table, which the fiber or the owner takes out.
#pragma once

#include <atomic>
#include <map>
#include <string>
#include <thread>

#include "future.hpp"
#include "ownership.hpp"
#include "stopper.hpp"
#include "unhandled.hpp"

namespace rt::detail {

class fiber;

// One part of the table, on a cache line of its own. It has no destructor, since a static runtime may end later.
struct alignas(64) fiber_shard {
    // It also guards the fields of the shard's fibers.
    std::mutex lock;
    // Null while there are none.
    std::map<std::uintptr_t, fiber *> *unstarted = nullptr;
    std::atomic<std::uintptr_t> keys = 0;
};

// Each thread uses one, so that threads seldom share a lock. It is weak as `lingering_tasks` is.
[[gnu::weak, gnu::visibility("default")]] constinit fiber_shard fiber_shards[64];

// What an owner shares with its fiber and its handle.
class fiber {
public:
    static void release(fiber *self) noexcept {
        if (--self->references_ == 0) delete self;
    }

    using reference = unique<fiber, release>;

    reference share() noexcept { return references_++, reference(this); }

    void abort() noexcept {
        std::unique_lock held(shard_of(key_).lock);
        aborted_ = true;
        rt_task *task = task_.get();
        held.unlock();
        rt_abort(task);
    }

    // Whether `run(work)` has returned. The owner's first poll starts it.
    bool poll(rt_context *cx, const rt_spawn_options &chosen, rt_drop_fn run, void *work) {
        if (!task_) run_ = run, work_ = work, start(chosen);
        return succeeded(rt_join_poll(task_.get(), cx, nullptr), RT_PENDING);
    }

    void stop(stopper &borrowers) noexcept {
        if (!run_) return;
        std::unique_lock held(shard_of(key_).lock);
        take(key_);
        if (running_) hold_ = borrowers.new_hold();
        held.unlock();
        rt_abort(task_.get());
    }

private:
    static constexpr std::size_t shards = std::size(fiber_shards);

    static fiber_shard &shard_of(std::uintptr_t key) noexcept { return fiber_shards[key % shards]; }

    static std::uintptr_t new_key() noexcept {
        std::size_t index = std::hash<std::thread::id>()(std::this_thread::get_id()) % shards;
        return fiber_shards[index].keys++ * shards + index;
    }

    // Under the shard's lock. Gives null if the key has been taken out.
    static fiber *take(std::uintptr_t key) noexcept {
        auto *&unstarted = shard_of(key).unstarted;
        if (!unstarted) return nullptr;
        auto entry = unstarted->extract(key);
        if (unstarted->empty()) delete std::exchange(unstarted, nullptr);
        return entry ? entry.mapped() : nullptr;
    }

    void start(const rt_spawn_options &chosen) {
        fiber_shard &shard = shard_of(key_);
        std::unique_lock held(shard.lock);
        if (aborted_) throw cancelled();
        if (!shard.unstarted) shard.unstarted = new std::map<std::uintptr_t, fiber *>;
        shard.unstarted->emplace(key_, this);
        held.unlock();
        rt_task *task;
        rt_status status = rt_spawn_fiber(rt_runtime_current(), &chosen, enter, reinterpret_cast<void *>(key_), &task);
        if (!succeeded(status, RT_E_SHUTDOWN)) throw cancelled();
        held.lock();
        task_.reset(task);
        bool aborted = aborted_;
        held.unlock();
        if (aborted) rt_abort(task);
    }

    static void *enter(void *argument) noexcept {
        auto key = reinterpret_cast<std::uintptr_t>(argument);
        std::unique_lock held(shard_of(key).lock);
        fiber *self = take(key);
        if (!self) return nullptr;
        self->running_ = true;
        held.unlock();
        self->run_(self->work_);
        held.lock();
        self->running_ = false;
        auto hold = std::move(self->hold_);
        held.unlock();
        return nullptr;
    }

    const std::uintptr_t key_ = new_key();
    std::atomic<int> references_ = 1;
    bool aborted_ = false;
    bool running_ = false;
    stopper::hold hold_;
    // Only the owner writes these.
    unique<rt_task, rt_task_free> task_;
    rt_drop_fn run_ = nullptr;
    void *work_ = nullptr;
};

// The owner's future. It stays where it is from its first poll.
template <class Call> class on_fiber {
    static_assert(!future<std::invoke_result_t<Call &>>, "a fiber cannot be a coroutine: use rt::spawn");
    using value = unit_for_void<std::invoke_result_t<Call &>>;

public:
    on_fiber(Call &&call, const char *name, std::size_t stack_size)
        : call_(std::move(call)), name_(name ? name : ""), stack_size_(stack_size) {}
    on_fiber(on_fiber &&) = default;
    ~on_fiber() { report_unhandled(result_.exception); }

    std::optional<value> poll(rt_context *cx) {
        rt_spawn_options chosen{sizeof chosen, name_.empty() ? nullptr : name_.c_str(), RT_PRIORITY_INHERIT, stack_size_};
        if (!fiber_->poll(cx, chosen, run, this)) return std::nullopt;
        if (result_.exception) std::rethrow_exception(std::exchange(result_.exception, nullptr));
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
    std::string name_;
    std::size_t stack_size_;
    outcome<value> result_;
    fiber::reference fiber_{new fiber};
};

} // namespace rt::detail
