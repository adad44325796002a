// A group of tasks with one owner.
#pragma once

#include "operation.hpp"
#include "runtime.hpp"

namespace rt {

/// Tasks that give a `T`, joined in the order in which they end.
///
/// Destroying the set aborts them, but does not wait until they have stopped. So they should own what
/// they use: `with_scope` is for tasks that borrow.
template <class T = void> class task_set {
    using value = detail::unit_for_void<T>;

public:
    task_set() : set_(detail::output<rt_set *>(rt_set_new)) {}

    /// Adds a task that is running, on any runtime. One that a shutdown refused is left out.
    void add(join_handle<T> task) {
        if (task.is_refused()) return;
        detail::check(rt_set_add(set_.get(), task.task_.get()));
        task.task_.release();
    }

    /// Adds what `rt::spawn` starts.
    template <class Work, class... Arguments> void spawn(Work &&work, Arguments &&...arguments) {
        detail::spawner start(rt_spawn_with, work);
        auto made = detail::as_future(std::forward<Work>(work), std::forward<Arguments>(arguments)...);
        add(detail::launcher::launch(detail::current(), start, std::move(made), ticket_));
    }

    /// Joins the next task to end, which leaves the set even if this throws. Gives `nullopt` if the set
    /// is empty. It is cancel-safe.
    future_of<std::optional<value>> auto join_next() {
        auto finish = [](const rt_result &result) -> std::optional<value> {
            if (result.status == RT_E_CLOSED) return std::nullopt;
            return detail::some(detail::unpack_result<value>(result.status, result.value));
        };
        return detail::start(finish, rt_set_join_next, set_.get());
    }

    /// Aborts every task. They stay in the set until they are joined.
    void abort_all() noexcept { rt_set_abort_all(set_.get()); }

    /// Aborts every task and waits until all have stopped, taking neither values nor exceptions.
    /// The set must stay where it is meanwhile. Of a task from `add`, it does not wait for a started job
    /// or a scope that the task was awaiting, nor for a fiber to unwind.
    task<> shutdown() & {
        auto discard = [](const rt_result &result) { return detail::drop_result(result.value), unit(); };
        for (abort_all(); !empty();) co_await detail::start(discard, rt_set_join_next, set_.get());
        co_await frames_destroyed{ticket_};
    }

    /// How many tasks are yet to be joined.
    std::size_t size() const noexcept { return rt_set_size(set_.get()); }
    bool empty() const noexcept { return size() == 0; }

private:
    struct frames_destroyed {
        std::optional<unit> poll(rt_context *cx) {
            return detail::lingering::contains(ticket, cx) ? std::nullopt : detail::some(unit());
        }
        detail::ticket ticket;
    };

    detail::unique<rt_set, rt_set_free> set_;
    detail::ticket ticket_ = detail::lingering::new_ticket();
};

} // namespace rt
