// Cancelled tasks whose frames wait for borrowers (see stopper.hpp).
//
// `drop_state` cannot wait, so rt.h reports such a task as ended while its frames are alive. A join
// must not, since they may in turn borrow from the joiner. A task and its handle share no memory,
// which would cost every spawn an atomic count. They share a number, the ticket, and a join that
// finds the task cancelled looks that up here.
#pragma once

#include <atomic>
#include <map>

#include "ownership.hpp"
#include "stopper.hpp"

namespace rt::detail {

enum class ticket : std::uint64_t {
    none,
    // No task was started, since the runtime was shutting down.
    refused,
    // The task's op ended inside the spawn, so an abort could only lose its result.
    ended,
};

struct lingering_task {
    unique<rt_token, rt_token_free> gone;
    unique<rt_waker, rt_waker_free> joiner;
};

// It has no destructor, since a static runtime may end later.
struct lingering_table {
    // The tasks of a set share a ticket.
    using map = std::multimap<ticket, lingering_task>;

    std::mutex lock;
    // Null while there are none, which spares a join the lock.
    std::atomic<map *> tasks = nullptr;
    std::atomic<std::uint64_t> ticket_batches = 0;
};

// A program's libraries pass handles to one another, so they share this. It is weak because GCC's
// inline variables keep `dlclose` from unloading a library.
[[gnu::weak, gnu::visibility("default")]] constinit lingering_table lingering_tasks;

class lingering {
public:
    // Inlined in a coroutine, this could use the counter of a thread that the coroutine has left.
    [[gnu::noinline, gnu::visibility("hidden")]] static ticket new_ticket() noexcept {
        // Each thread takes this many at a time.
        constexpr std::uint64_t batch = 1 << 20;
        static thread_local std::uint64_t next = 0;
        if (next % batch == 0) next = ++lingering_tasks.ticket_batches * batch;
        return ticket(next++);
    }

    // Calls `destroy(state)` after the last hold, and lists the task until then.
    [[gnu::noinline]] static void add(ticket task, stopper &borrowers, rt_drop_fn destroy, void *state) noexcept {
        std::unique_lock held(lingering_tasks.lock);
        if (!lingering_tasks.tasks) lingering_tasks.tasks = new lingering_table::map;
        auto place = lingering_tasks.tasks.load()->emplace(task, lingering_task());
        place->second.gone.reset(output<rt_token *>(rt_token_new, nullptr));
        held.unlock();
        borrowers.then([=] { destroy(state), remove(place); });
    }

    // Whether the task is listed. If so, the task of `cx`, which may be null, is woken when it goes.
    [[gnu::noinline]] static bool contains(ticket task, rt_context *cx) noexcept {
        return find(task, [cx](lingering_task &found) {
            if (cx) found.joiner.reset(rt_context_waker(cx));
        });
    }

    // Blocks the thread until the task is not listed. Gives false if the time runs out.
    [[gnu::noinline]] static bool wait(ticket task, std::int64_t timeout) {
        unique<rt_op, rt_op_free> op;
        auto watch = [&](lingering_task &found) { op.reset(output<rt_op *>(rt_token_cancelled, found.gone.get())); };
        return !find(task, watch) || succeeded(rt_op_wait(op.get(), timeout, nullptr), RT_E_TIMEOUT);
    }

private:
    static void remove(lingering_table::map::iterator place) noexcept {
        std::unique_lock held(lingering_tasks.lock);
        auto removed = lingering_tasks.tasks.load()->extract(place);
        if (lingering_tasks.tasks.load()->empty()) delete lingering_tasks.tasks.exchange(nullptr);
        held.unlock();
        rt_token_cancel(removed.mapped().gone.get());
        rt_waker_wake(removed.mapped().joiner.get());
    }

    static bool find(ticket task, auto visit) {
        if (!lingering_tasks.tasks) return false;
        std::lock_guard held(lingering_tasks.lock);
        auto *tasks = lingering_tasks.tasks.load();
        if (!tasks || !tasks->contains(task)) return false;
        return visit(tasks->find(task)->second), true;
    }
};

} // namespace rt::detail
