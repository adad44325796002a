/* A runtime with no threads, inside the host's own loop. */
#include "check.h"

#include <poll.h>

static int is_due(rt_runtime *runtime, int timeout_ms) {
    struct pollfd watched = {-1, POLLIN, 0};
    OK(rt_runtime_fd(runtime, &watched.fd));
    return poll(&watched, 1, timeout_ms) == 1;
}

/* Ticks only when the descriptor says so, and so hangs if that fails to. */
static void loop_until(rt_runtime *runtime, int *counter) {
    while (!peek(counter)) {
        CHECK(is_due(runtime, -1));
        CHECK(rt_runtime_tick(runtime) >= RT_OK);
    }
}

static void note(void *counter, const rt_result *result) {
    OK(result->status);
    bump(counter);
}

static void *open_later(void *state) {
    usleep(2000);
    open_probe(state);
    return NULL;
}

/* Only Linux's own calls give the descriptor a timer. Elsewhere a thread stands in for that. */
static int alarm_threads(void) {
#ifdef __linux__
    return getenv("RT_PORT") && strcmp(getenv("RT_PORT"), "portable") == 0;
#else
    return 1;
#endif
}

static void the_descriptor_announces_spawns_wakes_and_timers(rt_runtime *runtime) {
    int threads = count_threads(), fired = 0;
    probe state = {0};
    rt_op *op;
    OK(rt_spawn(runtime, probe_vtable(), &state, NULL));
    loop_until(runtime, &state.polls);
    OK(rt_sleep(runtime, 3 * MS, &op));
    OK(rt_op_then(op, runtime, note, &fired, NULL));
    loop_until(runtime, &fired);
    EQUAL(count_threads(), threads + alarm_threads());

    pthread_t waker = start_thread(open_later, &state);
    loop_until(runtime, &state.values_dropped);
    join_thread(waker);
    for (int i = 0; i < 3; i++) OK(rt_runtime_tick(runtime));
    CHECK(!is_due(runtime, 5));
}

static rt_status yield_for_ever(void *polls, rt_context *cx, void **value) {
    (void)value;
    bump(polls);
    EQUAL(rt_runtime_tick(rt_runtime_current()), RT_E_WOULD_DEADLOCK);
    rt_context_yield(cx);
    return RT_PENDING;
}

static void a_tick_is_bounded_and_work_that_is_left_is_announced(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {yield_for_ever, NULL, NULL};
    static int polls;
    OK(rt_spawn(runtime, &vtable, &polls, NULL));
    EQUAL(rt_runtime_tick(runtime), RT_PENDING);
    CHECK(is_due(runtime, 0));
    run_inside(runtime, identity, NULL);
    CHECK(is_due(runtime, 0) && polls > 0);
}

static void *thread_id(void *id) {
    *(pthread_t *)id = pthread_self();
    return NULL;
}

typedef struct errand {
    rt_runtime *runtime;
    pthread_t ran_on;
    int waiting, done;
} errand;

static void *run_errand(void *arg) {
    errand *self = arg;
    rt_task *task;
    OK(rt_spawn_fn(self->runtime, thread_id, &self->ran_on, &task));
    EQUAL(rt_join(task, 2 * MS, NULL), RT_E_TIMEOUT);
    bump(&self->waiting);
    finish(task);
    bump(&self->done);
    return NULL;
}

static void a_wait_on_another_thread_leaves_tasks_to_the_loop(rt_runtime *runtime) {
    errand state = {.runtime = runtime};
    OK(rt_runtime_tick(runtime));
    pthread_t thread = start_thread(run_errand, &state);
    await_count(&state.waiting, 1);
    while (!peek(&state.done)) CHECK(rt_runtime_tick(runtime) >= RT_OK && usleep(200) == 0);
    join_thread(thread);
    CHECK(pthread_equal(state.ran_on, pthread_self()));
}

static void *free_runtime(void *freed) {
    rt_runtime_free(rt_runtime_current());
    bump(freed);
    return NULL;
}

static void a_task_may_free_the_runtime_inside_a_tick(void) {
    rt_runtime *runtime = new_runtime(RT_FLAVOR_CURRENT_THREAD);
    int freed = 0;
    OK(rt_spawn_fn(runtime, free_runtime, &freed, NULL));
    loop_until(runtime, &freed);
}

static void only_a_live_current_thread_runtime_can_be_hosted(rt_runtime *multi) {
    rt_runtime *ended = new_runtime(RT_FLAVOR_CURRENT_THREAD);
    int fd;
    EQUAL(rt_runtime_tick(multi), RT_E_INVALID);
    EQUAL(rt_runtime_fd(multi, &fd), RT_E_INVALID);
    OK(rt_runtime_shutdown(ended, RT_FOREVER));
    EQUAL(rt_runtime_tick(ended), RT_E_SHUTDOWN);
    EQUAL(rt_runtime_fd(ended, &fd), RT_E_SHUTDOWN);
    rt_runtime_free(ended);
}

int main(void) {
    RUN_CURRENT(the_descriptor_announces_spawns_wakes_and_timers);
    RUN_CURRENT(a_tick_is_bounded_and_work_that_is_left_is_announced);
    RUN_CURRENT(a_wait_on_another_thread_leaves_tasks_to_the_loop);
    RUN(a_task_may_free_the_runtime_inside_a_tick());
    RUN_MULTI(only_a_live_current_thread_runtime_can_be_hosted);
    return 0;
}
