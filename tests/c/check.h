/* What the C tests share. Include it first. */
#ifndef CHECK_H
#define CHECK_H

#define _GNU_SOURCE
#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <winsock2.h>

#include <tlhelp32.h>
#endif

#include <errno.h>
#include <pthread.h>
#include <rt.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MS INT64_C(1000000)
/* A timeout that a passing test never reaches. */
#define LONG (60000 * MS)

#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define EQUAL(got, want) check_equal((intptr_t)(got), (intptr_t)(want), #got, __FILE__, __LINE__)
#define OK(call) EQUAL(call, RT_OK)

static inline void check_equal(intptr_t got, intptr_t want, const char *text, const char *file,
                               int line) {
    if (got == want) return;
    fprintf(stderr, "%s:%d: %s is %ld, not %ld\n", file, line, text, (long)got, (long)want);
    _exit(1);
}

static inline void *number(intptr_t value) { return (void *)value; }
static inline void *identity(void *arg) { return arg; }
static inline int bump(int *counter) { return __atomic_add_fetch(counter, 1, __ATOMIC_SEQ_CST); }
static inline int peek(int *counter) { return __atomic_load_n(counter, __ATOMIC_SEQ_CST); }

static inline void await_count(int *counter, int least) {
    while (peek(counter) < least) usleep(200);
}

static inline pthread_t start_thread(void *(*run)(void *), void *arg) {
    pthread_t thread;
    EQUAL(pthread_create(&thread, NULL, run, arg), 0);
    return thread;
}

static inline intptr_t join_thread(pthread_t thread) {
    void *result;
    EQUAL(pthread_join(thread, &result), 0);
    return (intptr_t)result;
}

#include "system.h"

/* Whether scripts/cross is running this for a port. */
static inline int is_port(const char *name) {
    const char *port = getenv("RT_PORT");
    return port && !strcmp(port, name);
}

static inline rt_options options_for(uint32_t flavor) {
    rt_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.flavor = flavor;
    options.worker_threads = 2;
    return options;
}

static inline rt_runtime *new_runtime(uint32_t flavor) {
    rt_options options = options_for(flavor);
    rt_runtime *runtime;
    OK(rt_runtime_new(&options, &runtime));
    return runtime;
}

/* ThreadSanitizer starts a thread of its own along with the program's first, and never ends it. */
__attribute__((constructor)) static void start_the_sanitizer_s_thread(void) {
    join_thread(start_thread(identity, NULL));
}

/* Runs a test, then waits until it has left no thread or descriptor. An alarm ends a hang. */
#define RUN(call)                                                                                  \
    do {                                                                                           \
        int threads_ = count_threads(), descriptors_ = count_descriptors();                        \
        printf("%s\n", #call);                                                                     \
        fflush(stdout);                                                                            \
        alarm(60);                                                                                 \
        call;                                                                                      \
        while (count_threads() > threads_) usleep(200);                                            \
        EQUAL(count_descriptors(), descriptors_);                                                  \
    } while (0)

static inline void on_runtime(void (*test)(rt_runtime *), uint32_t flavor) {
    rt_runtime *runtime = new_runtime(flavor);
    test(runtime);
    rt_runtime_free(runtime);
}

#define RUN_MULTI(test) RUN(on_runtime(test, RT_FLAVOR_MULTI_THREAD))
#define RUN_CURRENT(test) RUN(on_runtime(test, RT_FLAVOR_CURRENT_THREAD))
#define RUN_BOTH(test)                                                                             \
    RUN_MULTI(test);                                                                               \
    RUN_CURRENT(test)

/* A task that counts what happens to it. It waits until `open` is set, then ends with `status`. Its
 * value is the probe itself. */
typedef struct probe {
    int open;
    rt_status status;
    int polls, states_dropped, values_dropped;
    rt_waker *waker;
} probe;

static inline rt_status probe_poll(void *state, rt_context *cx, void **value) {
    probe *self = state;
    int open = peek(&self->open);
    EQUAL(*value, NULL);
    if (!open && !self->waker) self->waker = rt_context_waker(cx);
    bump(&self->polls);
    if (!open) return RT_PENDING;
    *value = self;
    return self->status;
}

static inline void probe_drop_state(void *state) { bump(&((probe *)state)->states_dropped); }
static inline void probe_drop_value(void *value) { bump(&((probe *)value)->values_dropped); }

static inline const rt_task_vtable *probe_vtable(void) {
    static const rt_task_vtable vtable = {probe_poll, probe_drop_state, probe_drop_value};
    return &vtable;
}

static inline rt_task *spawn_probe(rt_runtime *runtime, probe *state) {
    rt_task *task;
    OK(rt_spawn(runtime, probe_vtable(), state, &task));
    return task;
}

/* Joins and frees a task that must succeed, and gives its value. */
static inline intptr_t finish(rt_task *task) {
    void *value;
    OK(rt_join(task, RT_FOREVER, &value));
    rt_task_free(task);
    return (intptr_t)value;
}

/* Runs `function` as a task, and gives its value. */
static inline intptr_t run_inside(rt_runtime *runtime, rt_fn function, void *arg) {
    rt_task *task;
    OK(rt_spawn_fn(runtime, function, arg, &task));
    return finish(task);
}

/* Waits for a counter, and runs the runtime meanwhile if it needs that. */
static inline void run_until(rt_runtime *runtime, int *counter, int least) {
    while (peek(counter) < least) run_inside(runtime, identity, NULL);
}

/* Spawns a probe, and waits until it is waiting. */
static inline rt_task *spawn_waiting(rt_runtime *runtime, probe *state) {
    rt_task *task = spawn_probe(runtime, state);
    run_until(runtime, &state->polls, 1);
    return task;
}

/* Lets a waiting probe end. */
static inline void open_probe(probe *state) {
    rt_waker *waker = state->waker;
    bump(&state->open);
    rt_waker_wake(waker);
    rt_waker_free(waker);
}

/* Blocks its thread from `entered` until `released`. */
typedef struct blocker {
    int entered, released;
} blocker;

static inline void *block(void *arg) {
    blocker *self = arg;
    bump(&self->entered);
    await_count(&self->released, 1);
    return self;
}

/* Waits for an op and frees it. */
static inline rt_result settle(rt_op *op) {
    rt_result result;
    rt_status status = rt_op_wait(op, RT_FOREVER, &result);
    EQUAL(status, result.status);
    rt_op_free(op);
    return result;
}

/* Opens both ends of a connection to a listener on the loopback interface. */
static inline void connect_pair(rt_runtime *runtime, rt_listener *listener, rt_tcp **client,
                                rt_tcp **server) {
    rt_address address;
    rt_op *op;
    OK(rt_listener_address(listener, &address));
    OK(rt_connect(runtime, address.host, address.port, &op));
    CHECK(*client = settle(op).value);
    OK(rt_accept(listener, &op));
    CHECK(*server = settle(op).value);
}

#endif
