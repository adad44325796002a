// How coroutines run.
//
// The coroutines that await one another form a chain, linked from the innermost outwards. One loop
// resumes them and another destroys them. None calls the next, so depth costs no stack, whatever
// the compiler makes of symmetric transfer.
#pragma once

#include <coroutine>
#include <exception>
#include <new>

#include "future.hpp"
#include "lingering.hpp"

namespace rt::detail {

// Any function, for reports to name.
using code = void (*)();

// What a suspended frame can ask of its awaiter.
struct awaiter_vtable {
    bool (*retry)(void *awaiter, rt_context *cx) noexcept;
    void (*stop_borrowers)(void *awaiter, stopper &borrowers) noexcept;
};

// The part of a promise that does not depend on the result. A frame frees itself when it returns,
// unless it is the root of a spawned chain.
class frame {
public:
    // Runs the chain that ends in `innermost` until it must wait. Once all have returned, that is null.
    static void run(frame *&innermost, rt_context *cx) noexcept {
        while (frame *current = innermost) {
            if (current->waiting_ && !current->waiting_->retry(current->awaiter_, cx)) return;
            turn now{cx, current->caller_, false};
            current->waiting_ = nullptr;
            current->turn_ = &now;
            current->resume();
            innermost = now.next;
            if (now.waits) return;
        }
    }

    // See stopper.hpp. Only the innermost frame awaits anything but another frame.
    static void stop_chain(frame *innermost, stopper &borrowers) noexcept {
        if (innermost && innermost->waiting_) innermost->waiting_->stop_borrowers(innermost->awaiter_, borrowers);
    }

    // For a destructor, which can only block if a borrower is still running.
    [[gnu::noinline]] static void stop_and_destroy_chain(frame *innermost) noexcept {
        stopper borrowers;
        stop_chain(innermost, borrowers);
        borrowers.block();
        destroy_chain(innermost);
    }

    // Destroys a chain from the inside, as an exception would unwind it.
    static void destroy_chain(frame *innermost) noexcept {
        while (innermost) std::exchange(innermost, innermost->caller_)->destroy();
    }

    // Makes this outermost frame the owner of its chain, which spares a spawn the allocation of one.
    void become_root(frame *innermost, ticket task) noexcept { ticket_ = task, innermost_ = innermost; }
    ticket root_ticket() const noexcept { return ticket_; }
    void stop_as_root(stopper &borrowers) noexcept { stop_chain(innermost_, borrowers); }
    void run_as_root(rt_context *cx) noexcept { run(innermost_, cx); }
    void destroy_as_root() noexcept { destroy_chain(innermost_ ? innermost_ : this); }

    // What resumes it, which is named after the coroutine. Every compiler puts that just before the promise.
    code resumer() noexcept {
        return *static_cast<code *>(std::coroutine_handle<frame>::from_promise(*this).address());
    }

    rt_context *context() const noexcept { return turn_->cx; }

    // Suspends until `retry` says that the wait is over.
    void wait(const awaiter_vtable &vtable, void *awaiter) noexcept {
        waiting_ = &vtable;
        awaiter_ = awaiter;
        turn_->next = this;
        turn_->waits = true;
    }

    // Suspends until another chain, which becomes the inner end of this one, has returned.
    void call(frame &outermost, frame &innermost) noexcept {
        outermost.caller_ = this;
        turn_->next = &innermost;
    }

    auto initial_suspend() noexcept {
        struct note_the_handle : std::suspend_always {
            explicit note_the_handle(frame *owner) : self(owner) {}
            void await_suspend(std::coroutine_handle<> handle) const noexcept { self->handle_ = handle; }
            frame *self;
        };
        return note_the_handle(this);
    }

    auto final_suspend() noexcept {
        struct if_root : std::suspend_always {
            explicit if_root(bool root) : stays(root) {}
            bool await_ready() const noexcept { return !stays; }
            bool stays;
        };
        return if_root(ticket_ != ticket::none);
    }

private:
    // What a frame tells the loop, which it may not outlive.
    struct turn {
        rt_context *cx;
        frame *next;
        bool waits;
    };

#if __GNUC__ < 13 && !defined(__clang__)
    // If a coroutine has no variables and awaits in a condition, GCC 12 puts that condition at the
    // start of the frame, where a handle expects the resume and destroy functions. They do always
    // come just before the promise, which starts with this class and is aligned no further.
    void enter(int function) noexcept {
        auto promise = std::coroutine_handle<frame>::from_promise(*this);
        static_cast<void (**)(void *)>(promise.address())[function](handle_.address());
    }
    void resume() noexcept { enter(0); }
    void destroy() noexcept { enter(1); }
#else
    void resume() noexcept { handle_.resume(); }
    void destroy() noexcept { handle_.destroy(); }
#endif

    std::coroutine_handle<> handle_;
    frame *caller_ = nullptr;
    turn *turn_ = nullptr;
    const awaiter_vtable *waiting_ = nullptr;
    void *awaiter_ = nullptr;
    frame *innermost_ = nullptr;
    ticket ticket_ = ticket::none;
};

// Awaits a future, which lives at least as long as the `co_await` expression.
template <class F> class future_awaiter {
public:
    future_awaiter(frame &waiting, F &future) noexcept : frame_(waiting), future_(future) {}

    bool await_ready() noexcept { return retry(this, frame_.context()); }
    void await_suspend(std::coroutine_handle<>) noexcept { frame_.wait(vtable, this); }
    auto await_resume() { return detail::unwrap(outcome_.take()); }

private:
    static bool retry(void *awaiter, rt_context *cx) noexcept {
        auto &self = *static_cast<future_awaiter *>(awaiter);
        try {
            // Made where it stays, over an empty one, since a value may be large.
            return (::new (&self.outcome_.value) std::optional<value_of<F>>(self.future_.poll(cx)))->has_value();
        } catch (...) {
            ::new (&self.outcome_.value) std::optional<value_of<F>>();
            self.outcome_.exception = std::current_exception();
            return true;
        }
    }

    static void stop_borrowers(void *awaiter, stopper &borrowers) noexcept {
        borrowers.stop_with_frame(static_cast<future_awaiter *>(awaiter)->future_);
    }

    // Hidden, or GCC would keep `dlclose` from unloading a library that awaits.
    [[gnu::visibility("hidden")]] static constexpr awaiter_vtable vtable = {retry, stop_borrowers};

    frame &frame_;
    F &future_;
    outcome<value_of<F>> outcome_;
};

} // namespace rt::detail
