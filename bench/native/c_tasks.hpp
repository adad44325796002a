// What the programs on rt.h share: a runtime, and the spawn and join of a task.
#pragma once

#include <rt.h>

#include "shapes.hpp"

inline rt_runtime *runtime;

inline void *to_pointer(std::uint64_t number) { return reinterpret_cast<void *>(number); }
inline std::uint64_t to_number(void *pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

using Spawn = decltype(&rt_spawn);

inline rt_task *start(const rt_task_vtable &vtable, void *state, Spawn spawn = rt_spawn) {
    rt_task *task;
    CHECK(spawn(runtime, &vtable, state, &task) == RT_OK);
    return task;
}

inline std::uint64_t join(rt_task *task) {
    void *value;
    CHECK(rt_join(task, RT_FOREVER, &value) == RT_OK);
    rt_task_free(task);
    return to_number(value);
}

// Adds the task's value to `total` and frees it, if it has ended.
inline bool collect(rt_task *task, rt_context *cx, std::uint64_t &total) {
    void *value;
    rt_status status = rt_join_poll(task, cx, &value);
    if (status == RT_PENDING) return false;
    CHECK(status == RT_OK);
    rt_task_free(task);
    total += to_number(value);
    return true;
}

// The vtable of a state that has a `poll` method.
template <class State>
constexpr rt_task_vtable vtable_of = {
    [](void *state, rt_context *cx, void **value) { return static_cast<State *>(state)->poll(cx, value); },
    nullptr, nullptr};

constexpr rt_task_vtable identity = {[](void *state, rt_context *, void **value) { return *value = state, RT_OK; },
                                     nullptr, nullptr};

inline void start_runtime(const Run &run) {
    rt_options options{};
    options.size = sizeof options;
    options.flavor = run.workers ? RT_FLAVOR_MULTI_THREAD : RT_FLAVOR_CURRENT_THREAD;
    options.worker_threads = run.workers;
    options.max_blocking_threads = run.threads();
    CHECK(rt_runtime_new(&options, &runtime) == RT_OK);
}

template <class Round> double on_runtime(const Run &run, Round round, clockid_t clock = CLOCK_MONOTONIC) {
    start_runtime(run);
    double cost = measure(run, round, clock);
    rt_runtime_free(runtime);
    return cost;
}
