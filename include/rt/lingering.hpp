// Cancelled tasks whose frames wait for borrowers (see stopper.hpp).
//
// `drop_state` cannot wait, so rt.h reports such a task as ended while its frames are alive. A join
// must not, since they may in turn borrow from the joiner. A task and its handle share no memory,
// which would cost every spawn an atomic count. They share a number, the ticket, and a join that
// finds the task cancelled looks that up here.
#pragma once

#include <atomic>
#include <map>
#include <new>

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

// A program's shared libraries pass handles to one another, so they must all use one table.
class [[gnu::visibility("default")]] lingering {
public:
    // Inlined in a coroutine, this could use the counter of a thread that the coroutine has left.
    [[gnu::noinline]] static ticket new_ticket() noexcept {
        // Each thread takes this many at a time.
        constexpr std::uint64_t batch = 1 << 20;
        static std::atomic<std::uint64_t> next_batch = batch;
        static thread_local std::uint64_t next = 0;
        if (next % batch == 0) next = next_batch.fetch_add(batch);
        return ticket(next++);
    }

    // Calls `destroy(state)` after the last hold, and lists the task until then.
    [[gnu::noinline]] static void add(ticket task, stopper &borrowers, rt_drop_fn destroy, void *state) noexcept {
        std::unique_lock held(table().lock);
        auto place = table().entries.emplace(task, entry{{output<rt_token *>(rt_token_new, nullptr), {}}, nullptr});
        table().size++;
        held.unlock();
        borrowers.then([=] {
            destroy(state);
            std::unique_lock locked(table().lock);
            auto gone = table().entries.extract(place);
            table().size--;
            locked.unlock();
            rt_token_cancel(gone.mapped().gone.get());
            rt_waker_wake(gone.mapped().joiner.get());
        });
    }

    // Whether the task is listed. If so, the task of `cx`, which may be null, is woken when it goes.
    static bool contains(ticket task, rt_context *cx) noexcept {
        return find(task, [cx](entry &found) {
            if (cx) found.joiner.reset(rt_context_waker(cx));
        });
    }

    // Blocks the thread until the task is not listed. Gives false if the time runs out.
    static bool wait(ticket task, std::int64_t timeout) {
        unique<rt_op, rt_op_free> op;
        auto watch = [&](entry &found) { op.reset(output<rt_op *>(rt_token_cancelled, found.gone.get())); };
        return !find(task, watch) || succeeded(rt_op_wait(op.get(), timeout, nullptr), RT_E_TIMEOUT);
    }

private:
    struct entry {
        unique<rt_token, rt_token_free> gone;
        unique<rt_waker, rt_waker_free> joiner;
    };

    struct shared_table {
        std::mutex lock;
        // The tasks of a set share a ticket.
        std::multimap<ticket, entry> entries;
        // Spares a join the lock while there are none.
        std::atomic<std::size_t> size = 0;
    };

    // Never destroyed, since a static runtime may end later. Once empty it owns no memory.
    static shared_table &table() noexcept {
        alignas(shared_table) static unsigned char storage[sizeof(shared_table)];
        static shared_table *const made = ::new (storage) shared_table;
        return *made;
    }

    [[gnu::noinline]] static bool find(ticket task, auto visit) {
        if (table().size == 0) return false;
        std::lock_guard held(table().lock);
        auto found = table().entries.find(task);
        return found != table().entries.end() && (visit(found->second), true);
    }
};

} // namespace rt::detail
