// Tasks that may borrow from the coroutine that starts them.
#pragma once

#include <list>
#include <vector>

#include "draining.hpp"
#include "runtime.hpp"

namespace rt {

namespace detail {
template <class Body> class scoped;
}

/// Starts the children of `with_scope`. The body and the children may all use it.
class scope {
public:
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;

    /// As `rt::spawn`, but the value is discarded. Once the scope has failed or been cancelled, it starts nothing.
    template <class Work, class... Arguments> void spawn(Work &&work, Arguments &&...arguments) {
        detail::spawner spawn(rt_spawn_with, work);
        start(spawn, detail::as_future(std::forward<Work>(work), std::forward<Arguments>(arguments)...));
    }

    /// The same for `rt::spawn_blocking`.
    template <class Function, class... Arguments> void spawn_blocking(Function &&function, Arguments &&...arguments) {
        detail::spawner spawn(rt_spawn_blocking_with, function);
        start(spawn, detail::as_job(std::forward<Function>(function), std::forward<Arguments>(arguments)...));
    }

    /// Aborts the children that there are now. That is no failure, and the scope still waits for them.
    void abort_all() noexcept {
        std::unique_lock held(lock_);
        std::vector present(children_.begin(), children_.end());
        held.unlock();
        for (auto &each : present) each->stop();
    }

private:
    template <class> friend class detail::scoped;

    // A child's work belongs to this, and not to its task, so that it can be destroyed without the
    // scheduler (rule 2 in stopper.hpp).
    //
    // 1. Only the thread that set `running_` touches the work; or, if that is clear, the one that set `stopped_`.
    // 2. That thread retires the child. The scope lives until then, and is not touched afterwards.
    class child {
    public:
        explicit child(scope &parent) noexcept : parent_(parent) {}
        virtual ~child() = default;

        void launch(const detail::spawner &spawn, rt_runtime *runtime, std::shared_ptr<child> self) noexcept {
            static constexpr rt_task_vtable vtable = {poll, drop, nullptr};
            task_reference_ = std::move(self);
            rt_task *task;
            if (spawn(runtime, &vtable, this, &task) != RT_OK) return drop(this);
            std::unique_lock held(lock_);
            task_.reset(task);
            bool stopped = stopped_;
            held.unlock();
            if (stopped) rt_abort(task);
        }

        void stop() noexcept {
            std::unique_lock held(lock_);
            if (std::exchange(stopped_, true)) return;
            bool idle = !running_;
            rt_task *task = task_.get();
            held.unlock();
            rt_abort(task);
            if (idle) retire();
        }

        std::list<std::shared_ptr<child>>::iterator place;

    private:
        virtual bool poll_work(rt_context *cx) = 0;
        virtual void stop_work(detail::stopper &borrowers) noexcept = 0;
        virtual void destroy_work() noexcept = 0;

        static rt_status poll(void *state, rt_context *cx, void **) noexcept {
            auto &self = *static_cast<child *>(state);
            std::unique_lock held(self.lock_);
            if (self.stopped_) return RT_OK;
            self.running_ = true;
            held.unlock();
            bool ended = true;
            try {
                ended = self.poll_work(cx);
            } catch (...) {
                self.parent_.fail(std::current_exception());
            }
            held.lock();
            self.running_ = false;
            ended = self.stopped_ |= ended;
            held.unlock();
            if (!ended) return RT_PENDING;
            self.retire();
            return RT_OK;
        }

        static void drop(void *state) noexcept {
            auto self = std::move(static_cast<child *>(state)->task_reference_);
            std::unique_lock held(self->lock_);
            if (std::exchange(self->stopped_, true)) return;
            held.unlock();
            // The runtime has refused or dropped work that the scope was to finish.
            self->parent_.fail(nullptr);
            self->retire();
        }

        void retire() noexcept {
            detail::stopper borrowers;
            stop_work(borrowers);
            borrowers.then([this] {
                destroy_work();
                parent_.remove(*this);
            });
        }

        scope &parent_;
        std::shared_ptr<child> task_reference_;
        std::mutex lock_;
        bool running_ = false;
        bool stopped_ = false;
        detail::unique<rt_task, rt_task_free> task_;
    };

    template <class F> struct child_of final : child {
        child_of(scope &parent, F &&from) : child(parent), work(std::in_place, std::move(from)) {}

        bool poll_work(rt_context *cx) override { return work->poll(cx).has_value(); }
        void stop_work(detail::stopper &borrowers) noexcept override { borrowers.stop(*work); }
        void destroy_work() noexcept override { work.reset(); }

        std::optional<F> work;
    };

    scope() = default;
    ~scope() { detail::report_unhandled(exception_); }

    template <class F> void start(const detail::spawner &spawn, F work) {
        rt_runtime *runtime = detail::current();
        detail::enqueue(work);
        std::shared_ptr<child> made = std::make_shared<child_of<F>>(*this, std::move(work));
        std::unique_lock held(lock_);
        if (failed_) return;
        made->place = children_.insert(children_.end(), made);
        held.unlock();
        made->launch(spawn, runtime, made);
    }

    // Once the lock is released with no child left, the scope may be destroyed.
    void remove(child &ended) noexcept {
        std::shared_ptr<child> last_reference;
        std::unique_lock held(lock_);
        last_reference = std::move(*ended.place);
        children_.erase(ended.place);
        if (!children_.empty()) return;
        auto holds = std::move(holds_);
        auto waker = std::move(waker_);
        held.unlock();
        rt_waker_wake(waker.get());
    }

    // Null stands for a cancellation. The scope throws the first exception, so nobody takes the others.
    void fail(std::exception_ptr exception) noexcept {
        std::unique_lock held(lock_);
        if (std::exchange(failed_, true)) return held.unlock(), detail::report_unhandled(exception);
        exception_ = std::move(exception);
        auto waker = std::move(waker_);
        held.unlock();
        rt_waker_wake(waker.get());
        abort_all();
    }

    void stop_children(detail::stopper &borrowers) noexcept {
        fail(nullptr);
        std::lock_guard held(lock_);
        if (!children_.empty()) holds_.push_back(borrowers.new_hold());
    }

    // Throws if the scope has failed. Otherwise the task is woken once it does, or has no child left.
    bool poll_empty(rt_context *cx) {
        detail::unique<rt_waker, rt_waker_free> waker(rt_context_waker(cx));
        std::lock_guard held(lock_);
        if (exception_) std::rethrow_exception(std::exchange(exception_, nullptr));
        if (failed_) throw cancelled();
        waker_.swap(waker);
        return children_.empty();
    }

    std::mutex lock_;
    std::list<std::shared_ptr<child>> children_;
    bool failed_ = false;
    std::exception_ptr exception_;
    detail::unique<rt_waker, rt_waker_free> waker_;
    std::vector<detail::stopper::hold> holds_;
};

namespace detail {

template <class Body> class scoped {
    struct call {
        auto operator()() { return body(*children); }
        Body body;
        scope *children;
    };
    using value = value_of<deferred<call>>;

    // On the heap, since the children point to it while the future may move.
    struct state {
        explicit state(Body &&from) : body(call{std::move(from), &children}) {}

        ~state() {
            stopper borrowers;
            stop_borrowers(borrowers);
            borrowers.block();
        }

        void stop_borrowers(stopper &borrowers) noexcept {
            children.stop_children(borrowers);
            borrowers.stop(body);
        }

        scope children;
        deferred<call> body;
        std::optional<value> result;
        bool body_ended = false;
    };

public:
    explicit scoped(std::in_place_t, Body body) : state_(std::make_unique<state>(std::move(body))) {}

    std::optional<value> poll(rt_context *cx) {
        if (!state_) throw error(RT_E_INVALID, "this rt::with_scope was already awaited, or was moved from");
        if (!state_->body_ended) poll_body(cx);
        if (!state_->children.poll_empty(cx) || !state_->body_ended) return std::nullopt;
        auto ended = std::move(state_);
        return std::move(ended->result);
    }

    void stop_borrowers(stopper &borrowers) noexcept {
        if (state_) state_->stop_borrowers(borrowers);
    }

private:
    void poll_body(rt_context *cx) noexcept {
        try {
            auto result = state_->body.poll(cx);
            if (!result) return;
            state_->result.emplace(std::move(*result));
        } catch (...) {
            state_->children.fail(std::current_exception());
        }
        state_->body_ended = true;
    }

    std::unique_ptr<state> state_;
};

} // namespace detail

/// Calls `body(scope &)`, which may be a coroutine, and gives its value once every child has ended.
///
/// The first exception, from the body or a child, aborts the rest and is rethrown once they have
/// stopped. However the scope ends, no child outlives it, so they may refer to whatever is declared
/// outside `body`. The locals of `body` end when it returns or throws: give the children copies.
template <std::invocable<scope &> Body> [[nodiscard]] auto with_scope(Body &&body) {
    return detail::combine<detail::scoped<std::decay_t<Body>>, Body>(std::in_place, std::forward<Body>(body));
}

} // namespace rt
