// A blocking job, as a borrower (see stopper.hpp).
#pragma once

#include <vector>

#include "future.hpp"
#include "stopper.hpp"

namespace rt::detail {

// The state of a job. It is freed by the job or by its handle, whichever lets go last.
class job {
public:
    virtual ~job() = default;

    // The pool keeps an aborted job until a thread is free, so one that is queued is destroyed here.
    void stop(stopper &borrowers) noexcept {
        std::unique_lock held(lock_);
        if (stage_ == stage::taken && !ended_) holds_.push_back(borrowers.new_hold());
        if (stage_ != stage::queued) return;
        stage_ = stage::withdrawn;
        held.unlock();
        destroy_work();
    }

    static void release_handle(job *self) noexcept {
        std::unique_lock held(self->lock_);
        self->detached_ = true;
        bool last = self->ended_;
        held.unlock();
        if (last) delete self;
    }

protected:
    virtual void destroy_work() noexcept = 0;

    // Whether the work is the pool's to run and to destroy.
    bool take() noexcept {
        std::lock_guard held(lock_);
        if (stage_ == stage::queued) stage_ = stage::taken;
        return stage_ == stage::taken;
    }

    void end() noexcept {
        std::unique_lock held(lock_);
        ended_ = true;
        auto holds = std::move(holds_);
        bool last = detached_;
        held.unlock();
        if (last) delete this;
    }

private:
    enum class stage : char { queued, taken, withdrawn };

    std::mutex lock_;
    stage stage_ = stage::queued;
    bool ended_ = false;
    bool detached_ = false;
    std::vector<stopper::hold> holds_;
};

// A call for the blocking pool, which polls it once.
template <class Call> struct blocking {
    static_assert(!future<std::invoke_result_t<Call &>>, "a blocking job cannot be a coroutine: use rt::spawn");
    auto poll(rt_context *) { return detail::some(detail::call_for_value(call)); }
    Call call;
};

template <class Call> class job_of final : public job {
public:
    explicit job_of(blocking<Call> &&work) : work_(std::move(work)) {}

    auto run() {
        if (!(ran_ = take())) throw cancelled();
        return work_->poll(nullptr);
    }

    void drop() noexcept {
        if (ran_ || take()) destroy_work();
        end();
    }

private:
    void destroy_work() noexcept override { work_.reset(); }

    bool ran_ = false;
    std::optional<blocking<Call>> work_;
};

} // namespace rt::detail
