/* What the tests of fibers share. Include it first. */
#ifndef FIBERS_H
#define FIBERS_H

#include "check.h"

static inline rt_spawn_options spawn_options(const char *name, size_t stack_size) {
    rt_spawn_options options = {sizeof(rt_spawn_options), name, 0, stack_size, NULL, NULL};
    return options;
}

static inline rt_task *spawn_fiber(rt_runtime *runtime, rt_fn run, void *arg) {
    rt_task *task;
    OK(rt_spawn_fiber(runtime, NULL, run, arg, &task));
    return task;
}

static inline void expect_cancelled(rt_task *task) {
    EQUAL(rt_join(task, LONG, NULL), RT_E_CANCELLED);
    rt_task_free(task);
}

static inline rt_runtime *new_one_worker_runtime(void) {
    rt_options options = options_for(RT_FLAVOR_MULTI_THREAD);
    rt_runtime *runtime;
    options.worker_threads = 1;
    OK(rt_runtime_new(&options, &runtime));
    return runtime;
}

/* A fiber that waits until it is cancelled, and notes the threads that it starts and ends on. */
typedef struct sleeper {
    int started, ended;
    pid_t first, last;
} sleeper;

static inline void *sleep_until_cancelled(void *arg) {
    sleeper *self = arg;
    self->first = gettid();
    bump(&self->started);
    EQUAL(rt_sleep_wait(RT_FOREVER), RT_E_CANCELLED);
    self->last = gettid();
    bump(&self->ended);
    return self;
}

static inline rt_task *spawn_sleeper(rt_runtime *runtime, sleeper *state) {
    rt_task *task = spawn_fiber(runtime, sleep_until_cancelled, state);
    run_until(runtime, &state->started, 1);
    return task;
}

static inline void check_ended_at_home(sleeper *state) {
    EQUAL(peek(&state->ended), 1);
    EQUAL(state->last, state->first);
}

#endif
