// A group of tasks with one owner.
#pragma once

#include "operation.hpp"
#include "runtime.hpp"

namespace rt {

/// Tasks that give a `T`, joined in the order in which they end.
///
/// Destroying the set aborts them, but does not wait until they have stopped: `shutdown` does.
template <class T = void> class task_set {
    using value = detail::unit_for_void<T>;

public:
    task_set() : set_(detail::output<rt_set *>(rt_set_new)) {}

    /// Adds a task that is running, on any runtime.
    void add(join_handle<T> task) {
        detail::check(rt_set_add(set_.get(), task.task_.get()));
        task.task_.release();
    }

    /// Adds what `rt::spawn` starts.
    template <class Work, class... Arguments> void spawn(Work &&work, Arguments &&...arguments) {
        add(rt::spawn(std::forward<Work>(work), std::forward<Arguments>(arguments)...));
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

    /// Aborts every task and waits until all have stopped, discarding their values and exceptions.
    task<> shutdown() {
        auto discard = [](const rt_result &result) { return detail::drop_result(result.value), unit(); };
        for (abort_all(); !empty();) co_await detail::start(discard, rt_set_join_next, set_.get());
    }

    /// How many tasks are yet to be joined.
    std::size_t size() const noexcept { return rt_set_size(set_.get()); }
    bool empty() const noexcept { return size() == 0; }

private:
    detail::unique<rt_set, rt_set_free> set_;
};

} // namespace rt
