// The runtime, and spawning on it.
#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <tuple>

#include "join_handle.hpp"
#include "operation.hpp"
#include "task.hpp"

namespace rt {

/// A task's share of a busy worker. `inherit` is that of the spawning task or job, and elsewhere `normal`.
enum class priority : std::uint32_t {
    inherit = RT_PRIORITY_INHERIT,
    low = RT_PRIORITY_LOW,
    normal = RT_PRIORITY_NORMAL,
    high = RT_PRIORITY_HIGH,
};

/// The priority of the calling task, fiber or job, and elsewhere `normal`.
inline priority current_priority() noexcept { return priority(rt_current_priority()); }

/// How to start a task, as in `rt::spawn_with({.name = "flush", .priority = rt::priority::low}, work)`.
// It owns nothing, so that it may be a temporary in a `co_await` expression: see `fragile_argument`.
struct spawn_options {
    /// For dumps, stall reports, profiles and timelines. It is UTF-8, and is copied.
    const char *name = nullptr;
    rt::priority priority = rt::priority::inherit;
    /// A fiber's bytes of stack, at most 1 GiB. By default 256 KiB.
    std::size_t stack_size = 0;
};

namespace detail {

inline const char *c_string(const std::string &name) {
    if (name.find('\0') != name.npos) throw error(RT_E_INVALID, "a name, a path or an argument cannot contain a NUL");
    return name.c_str();
}

// A function with its own copies of its arguments, as `std::thread` keeps them.
template <class Function, class... Arguments> struct invocation {
    Function function;
    std::tuple<Arguments...> arguments;

    auto operator()() { return std::apply(function, std::move(arguments)); }
};

template <class Function, class... Arguments> auto bind(Function &&function, Arguments &&...arguments) {
    static_assert(std::invocable<std::decay_t<Function> &, std::decay_t<Arguments>...>,
                  "the function cannot be called with copies of these arguments; pass a reference with std::ref");
    return invocation<std::decay_t<Function>, std::decay_t<Arguments>...>{
        std::forward<Function>(function),
        std::tuple<std::decay_t<Arguments>...>(std::forward<Arguments>(arguments)...)};
}

// Makes the call from inside the task, and keeps the function and its arguments until the future
// that it returns has ended: the frame of a coroutine lambda only points to its captures.
template <class Call> class deferred {
    using returned = std::invoke_result_t<Call &>;
    using kept = std::conditional_t<future<returned>, returned, unit>;

public:
    explicit deferred(Call &&call) : call_(std::move(call)) {}

    auto poll([[maybe_unused]] rt_context *cx) {
        if constexpr (future<returned>) {
            if (!future_) future_.emplace(call_());
            return future_->poll(cx);
        } else {
            return detail::some(detail::call_for_value(call_));
        }
    }

    // The future may refer to the call's captures, as it would to a frame.
    void stop_borrowers(stopper &borrowers) noexcept {
        if (future_) borrowers.stop_with_frame(*future_);
    }

private:
    Call call_;
    std::optional<kept> future_;
};

template <class Call> struct spawned<blocking<Call>> {
    static void *adopt(blocking<Call> &&work, ticket) { return new job_of<Call>(std::move(work)); }
    static job *shared_with_handle(void *state) noexcept { return static_cast<job_of<Call> *>(state); }
    static auto poll(void *state, rt_context *) { return static_cast<job_of<Call> *>(state)->run(); }
    static void drop(void *state) noexcept { static_cast<job_of<Call> *>(state)->drop(); }
};

template <class Work, class... Arguments> auto as_future(Work &&work, Arguments &&...arguments) {
    if constexpr (future<Work> && sizeof...(Arguments) == 0) return std::decay_t<Work>(std::forward<Work>(work));
    else return deferred(detail::bind(std::forward<Work>(work), std::forward<Arguments>(arguments)...));
}

template <class Function, class... Arguments> auto as_job(Function &&function, Arguments &&...arguments) {
    auto call = detail::bind(std::forward<Function>(function), std::forward<Arguments>(arguments)...);
    return blocking<decltype(call)>{std::move(call)};
}

// Its name tells a report the type of a task's work, where there is no function to name.
template <class Work> void task_of() {}

// The function by which reports name a task that does `work`.
template <class Method, class Class> code function_of([[maybe_unused]] Method Class::*work) noexcept {
    // A pointer to a member function that is not virtual starts with that function's address.
    code function = task_of<Class>;
    if constexpr (std::is_function_v<Method> && !std::is_polymorphic_v<Class>) std::memcpy(&function, &work, sizeof function);
    return function;
}

template <class Work> code function_of([[maybe_unused]] const Work &work) noexcept {
    using plain = std::decay_t<Work>;
    if constexpr (std::is_function_v<std::remove_pointer_t<plain>>) {
        return reinterpret_cast<code>(+work);
    } else if constexpr (requires { { work.coroutine() } -> std::same_as<code>; }) {
        return work.coroutine();
    } else if constexpr (requires { &plain::operator(); }) {
        return detail::function_of(&plain::operator());
    } else {
        return task_of<plain>;
    }
}

// `rt_spawn_with` or `rt_spawn_blocking_with`, with its options filled in.
class spawner {
public:
    template <class Work>
    spawner(decltype(rt_spawn_with) *spawn, const Work &work, const spawn_options &chosen = {}) noexcept : spawn_(spawn) {
        options_.size = sizeof options_;
        options_.name = chosen.name;
        options_.priority = std::uint32_t(chosen.priority);
        options_.function = detail::function_of(work);
    }

    rt_status operator()(rt_runtime *runtime, const rt_task_vtable *vtable, void *state, rt_task **out) const noexcept {
        return spawn_(runtime, &options_, vtable, state, out);
    }

    code function() const noexcept { return options_.function; }

private:
    decltype(rt_spawn_with) *spawn_;
    rt_spawn_options options_{};
};

template <class F>
inline constexpr rt_task_vtable vtable = {
    [](void *state, rt_context *cx, void **result) noexcept {
        return detail::report(result, [&] { return spawned<F>::poll(state, cx); });
    },
    spawned<F>::drop,
    drop_result,
};

// The runtime of the calling task or job, borrowed: a `runtime_view` counts in memory that all workers share.
inline rt_runtime *current() {
    if (rt_runtime *runtime = rt_runtime_current()) return runtime;
    throw error(RT_E_INVALID, "no rt task is running here: call this inside runtime.block_on, or name the runtime");
}

struct launcher {
    // Starts `work`, which was made from arguments that were forwarded as `Sources`.
    template <class... Sources, class F>
    static auto launch(rt_runtime *runtime, const spawner &spawn, F work, ticket number = lingering::new_ticket()) {
        join_handle<void_for_unit<value_of<F>>> handle;
        handle.ticket_ = detail::enqueue(work) ? ticket::ended : number;
        if constexpr (requires { work.share_fiber(); }) handle.fiber_ = work.share_fiber();
        unique<void, spawned<F>::drop> state(spawned<F>::adopt(std::move(work), number));
        if constexpr (requires { spawned<F>::shared_with_handle; }) {
            handle.job_.reset(spawned<F>::shared_with_handle(state.get()));
        }
        rt_task *task;
        rt_status status = spawn(runtime, &vtable<F>, state.get(), &task);
        if (status == RT_OK) state.release(), handle.task_.reset(task);
        // The caller may be a destructor that the shutdown runs, which an exception must not leave.
        else if (status == RT_E_SHUTDOWN && rt_runtime_current() == runtime) handle.ticket_ = ticket::refused;
        else fail(status);
        return made_from<decltype(handle), Sources...>(std::move(handle));
    }
};

// The ways to spawn, on the runtime that `Derived::native_handle` gives.
template <class Derived> class spawning {
public:
    /// Starts a task, and gives its `join_handle`. Once shutdown has begun, the runtime's own tasks
    /// and jobs, and their destructors, get a handle that is cancelled. Any other caller gets an exception.
    ///
    /// `work` is a future, such as a `task`; or a function, which may be a coroutine, and its
    /// arguments. The task keeps copies of the function and the arguments for as long as it runs.
    template <class Work, class... Arguments> auto spawn(Work &&work, Arguments &&...arguments) const {
        return spawn_with({}, std::forward<Work>(work), std::forward<Arguments>(arguments)...);
    }

    /// As `spawn`, for a function that may block. It runs on a pool apart from the workers, and can
    /// be aborted only until it starts.
    template <class Function, class... Arguments>
    auto spawn_blocking(Function &&function, Arguments &&...arguments) const {
        return spawn_blocking_with({}, std::forward<Function>(function), std::forward<Arguments>(arguments)...);
    }

    /// As `spawn`, for a function that runs on a stack of its own, where `wait()` and `join()` suspend it
    /// and hold no thread.
    ///
    /// After an abort or a shutdown its present wait, and every later one, throws `cancelled`, and so
    /// does its join. It cannot then wait for the tasks that it spawned, so they must not borrow its locals.
    template <class Function, class... Arguments>
    auto spawn_fiber(Function &&function, Arguments &&...arguments) const {
        return spawn_fiber_with({}, std::forward<Function>(function), std::forward<Arguments>(arguments)...);
    }

    /// As `spawn`, with options.
    template <class Work, class... Arguments>
    auto spawn_with(const spawn_options &chosen, Work &&work, Arguments &&...arguments) const {
        spawner spawn(rt_spawn_with, work, chosen);
        return launch<Work, Arguments...>(
            spawn, detail::as_future(std::forward<Work>(work), std::forward<Arguments>(arguments)...));
    }

    /// As `spawn_blocking`, with options.
    template <class Function, class... Arguments>
    auto spawn_blocking_with(const spawn_options &chosen, Function &&function, Arguments &&...arguments) const {
        spawner spawn(rt_spawn_blocking_with, function, chosen);
        return launch<Function, Arguments...>(
            spawn, detail::as_job(std::forward<Function>(function), std::forward<Arguments>(arguments)...));
    }

    /// As `spawn_fiber`, with options. A stack that is too large, or that the system refuses, throws at the join.
    template <class Function, class... Arguments>
    auto spawn_fiber_with(const spawn_options &chosen, Function &&function, Arguments &&...arguments) const {
        spawner spawn(rt_spawn_with, function, chosen);
        auto call = detail::bind(std::forward<Function>(function), std::forward<Arguments>(arguments)...);
        return launch<Function, Arguments...>(
            spawn, on_fiber(std::move(call), chosen.name, chosen.stack_size, spawn.function()));
    }

    /// `spawn_with`, for options that have only a name.
    template <class Work, class... Arguments>
    auto spawn_named(const std::string &name, Work &&work, Arguments &&...arguments) const {
        return spawn_with({.name = c_string(name)}, std::forward<Work>(work), std::forward<Arguments>(arguments)...);
    }

    /// `spawn_blocking_with`, for options that have only a name.
    template <class Function, class... Arguments>
    auto spawn_blocking_named(const std::string &name, Function &&function, Arguments &&...arguments) const {
        return spawn_blocking_with({.name = c_string(name)}, std::forward<Function>(function),
                                   std::forward<Arguments>(arguments)...);
    }

private:
    template <class... Sources> auto launch(const spawner &spawn, auto work) const {
        rt_runtime *runtime = static_cast<const Derived &>(*this).native_handle();
        return launcher::launch<Sources...>(runtime, spawn, std::move(work));
    }
};

struct on_current : spawning<on_current> {
    static rt_runtime *native_handle() { return current(); }
};

} // namespace detail

/// Refers to a runtime without keeping it running. It may outlive the runtime: starting anything on it
/// then throws `RT_E_SHUTDOWN`.
class runtime_view : public detail::spawning<runtime_view> {
public:
    explicit runtime_view(rt_runtime *runtime) noexcept : runtime_(rt_runtime_retain(runtime)) {}
    runtime_view(const runtime_view &other) noexcept : runtime_view(other.runtime_) {}
    ~runtime_view() { rt_runtime_release(runtime_); }

    runtime_view &operator=(runtime_view other) noexcept {
        std::swap(runtime_, other.runtime_);
        return *this;
    }

    /// Spawns a task and joins it. Inside a task it throws, and starts nothing.
    template <class Work, class... Arguments> auto block_on(Work &&work, Arguments &&...arguments) const {
        // Find out now whether this thread may wait: later, the task would be left running.
        if (rt_runtime_current()) detail::start(detail::to_unit, rt_sleep, runtime_, 0).wait();
        return spawn(std::forward<Work>(work), std::forward<Arguments>(arguments)...).join();
    }

    /// The runtime's counters.
    rt_metrics metrics() const {
        rt_metrics counters{};
        counters.size = sizeof counters;
        detail::check(rt_runtime_metrics(runtime_, &counters));
        return counters;
    }

    /// Describes what the tasks are doing.
    std::string dump() const {
        return detail::unique<char, rt_text_free>(detail::output<char *>(rt_runtime_dump, runtime_)).get();
    }

    /// The handle for rt.h.
    rt_runtime *native_handle() const noexcept { return runtime_; }

protected:
    rt_runtime *runtime_;
};

/// How to build a runtime, as in `rt::runtime runtime({.worker_threads = 4})`. Zero means the default.
struct options {
    /// Start no workers: tasks run while a thread joins, waits or ticks.
    bool current_thread = false;
    /// By default, one for each CPU that the process may use.
    std::uint32_t worker_threads = 0;
    std::size_t max_blocking_threads = 0;
    std::size_t stack_size = 0;
    const char *thread_name = nullptr;
    /// Called with `stall_arg` for each poll that holds its thread past the threshold, as in `rt_options`.
    rt_report_fn on_stall = nullptr;
    void *stall_arg = nullptr;
    std::chrono::nanoseconds stall_threshold{};
    /// Called with `thread_arg` first and last on each of the runtime's threads. They must not throw or wait.
    rt_thread_fn on_thread_start = nullptr;
    rt_thread_fn on_thread_stop = nullptr;
    void *thread_arg = nullptr;
};

/// Owns a runtime. Destroying it destroys the unfinished tasks, and waits as `rt_runtime_free` does.
class runtime : public runtime_view {
public:
    runtime() : runtime(options()) {}
    explicit runtime(const options &chosen) : runtime_view(build(chosen)) {}
    runtime(runtime &&other) noexcept : runtime_view(nullptr) { std::swap(runtime_, other.runtime_); }

    runtime &operator=(runtime other) noexcept {
        std::swap(runtime_, other.runtime_);
        return *this;
    }

    ~runtime() { rt_runtime_free(runtime_); }

    /// Refuses new tasks, destroys the unfinished ones, and waits for the blocking jobs that have
    /// started. Gives false if the time ran out first, and may then be called again.
    template <class Rep, class Period> bool shutdown_for(std::chrono::duration<Rep, Period> time) {
        return detail::succeeded(rt_runtime_shutdown(runtime_, detail::nanoseconds(time)), RT_E_TIMEOUT);
    }

    /// For a `current_thread` runtime in another event loop: a descriptor that is readable when
    /// `tick` has work.
    int fd() const { return detail::output<int>(rt_runtime_fd, runtime_); }

    /// Runs what is ready, without blocking. Gives true if more is.
    bool tick() { return !detail::succeeded(rt_runtime_tick(runtime_), RT_PENDING); }

private:
    static rt_runtime *build(const options &chosen) {
        rt_options native{};
        native.size = sizeof native;
        native.flavor = chosen.current_thread ? RT_FLAVOR_CURRENT_THREAD : RT_FLAVOR_MULTI_THREAD;
        native.worker_threads = chosen.worker_threads;
        native.max_blocking_threads = chosen.max_blocking_threads;
        native.stack_size = chosen.stack_size;
        native.thread_name = chosen.thread_name;
        native.on_stall = chosen.on_stall;
        native.stall_arg = chosen.stall_arg;
        native.stall_threshold_ns = chosen.stall_threshold.count();
        native.on_thread_start = chosen.on_thread_start;
        native.on_thread_stop = chosen.on_thread_stop;
        native.thread_arg = chosen.thread_arg;
        return detail::output<rt_runtime *>(rt_runtime_new, &native);
    }
};

/// The runtime of the calling task or blocking job. Anywhere else it throws.
inline runtime_view current_runtime() { return runtime_view(detail::current()); }

/// `runtime_view::spawn`, on the current runtime.
template <class Work, class... Arguments> auto spawn(Work &&work, Arguments &&...arguments) {
    return detail::on_current().spawn(std::forward<Work>(work), std::forward<Arguments>(arguments)...);
}

/// `runtime_view::spawn_blocking`, on the current runtime.
template <class Function, class... Arguments> auto spawn_blocking(Function &&function, Arguments &&...arguments) {
    return detail::on_current().spawn_blocking(std::forward<Function>(function), std::forward<Arguments>(arguments)...);
}

/// `runtime_view::spawn_fiber`, on the current runtime.
template <class Function, class... Arguments> auto spawn_fiber(Function &&function, Arguments &&...arguments) {
    return detail::on_current().spawn_fiber(std::forward<Function>(function), std::forward<Arguments>(arguments)...);
}

/// `runtime_view::spawn_with`, on the current runtime.
template <class Work, class... Arguments>
auto spawn_with(const spawn_options &chosen, Work &&work, Arguments &&...arguments) {
    return detail::on_current().spawn_with(chosen, std::forward<Work>(work), std::forward<Arguments>(arguments)...);
}

/// `runtime_view::spawn_blocking_with`, on the current runtime.
template <class Function, class... Arguments>
auto spawn_blocking_with(const spawn_options &chosen, Function &&function, Arguments &&...arguments) {
    return detail::on_current().spawn_blocking_with(chosen, std::forward<Function>(function),
                                                    std::forward<Arguments>(arguments)...);
}

/// `runtime_view::spawn_fiber_with`, on the current runtime.
template <class Function, class... Arguments>
auto spawn_fiber_with(const spawn_options &chosen, Function &&function, Arguments &&...arguments) {
    return detail::on_current().spawn_fiber_with(chosen, std::forward<Function>(function),
                                                 std::forward<Arguments>(arguments)...);
}

/// `runtime_view::spawn_named`, on the current runtime.
template <class Work, class... Arguments>
auto spawn_named(const std::string &name, Work &&work, Arguments &&...arguments) {
    return detail::on_current().spawn_named(name, std::forward<Work>(work), std::forward<Arguments>(arguments)...);
}

/// `runtime_view::spawn_blocking_named`, on the current runtime.
template <class Function, class... Arguments>
auto spawn_blocking_named(const std::string &name, Function &&function, Arguments &&...arguments) {
    return detail::on_current().spawn_blocking_named(name, std::forward<Function>(function),
                                                     std::forward<Arguments>(arguments)...);
}

} // namespace rt
