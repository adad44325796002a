/* Making a runtime, and ending it. */
#include "check.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

static void the_options_choose_the_threads(void) {
    rt_options options = options_for(RT_FLAVOR_MULTI_THREAD);
    rt_runtime *runtime;
    int before = count_threads();
    options.worker_threads = 3;
    OK(rt_runtime_new(&options, &runtime));
    EQUAL(count_threads(), before + 3);
    rt_runtime_free(runtime);
    while (count_threads() > before) usleep(200);

    runtime = new_runtime(RT_FLAVOR_CURRENT_THREAD);
    EQUAL(run_inside(runtime, identity, number(1)), 1);
    EQUAL(count_threads(), before);
    rt_runtime_free(runtime);
}

static void null_options_and_zeroes_give_a_multi_thread_runtime(void) {
    rt_options zeroes = {.size = sizeof zeroes};
    const rt_options *choices[] = {NULL, &zeroes};
    for (int i = 0; i < 2; i++) {
        rt_runtime *runtime;
        probe state = {.open = 1};
        OK(rt_runtime_new(choices[i], &runtime));
        OK(rt_spawn(runtime, probe_vtable(), &state, NULL));
        await_count(&state.values_dropped, 1);
        rt_runtime_free(runtime);
    }
}

static void *has_name(void *name) {
    char own[16];
    EQUAL(pthread_getname_np(pthread_self(), own, sizeof own), 0);
    return number(strcmp(own, name) == 0);
}

static void threads_take_the_given_name(void) {
    rt_options options = options_for(RT_FLAVOR_MULTI_THREAD);
    rt_runtime *runtime;
    options.thread_name = "encoder";
    OK(rt_runtime_new(&options, &runtime));
    CHECK(run_inside(runtime, has_name, "encoder"));
    rt_runtime_free(runtime);
}

static void bad_options_are_refused(void) {
    rt_options bad[11];
    for (int i = 0; i < 11; i++) bad[i] = options_for(RT_FLAVOR_MULTI_THREAD);
    bad[0].size = 0;
    bad[1].size = sizeof(size_t);
    bad[2].size = sizeof(rt_options) - 1;
    bad[3].size = sizeof(rt_options) + sizeof(size_t);
    bad[4].size = SIZE_MAX;
    bad[5].flavor = 77;
    bad[6].worker_threads = UINT32_MAX;
    bad[7].stack_size = 1;
    bad[8].stack_size = SIZE_MAX;
    bad[9].thread_name = "\xff";
    bad[10].stall_threshold_ns = -1;
    for (int i = 0; i < 11; i++) {
        rt_runtime *runtime = number(1);
        EQUAL(rt_runtime_new(&bad[i], &runtime), RT_E_INVALID);
        EQUAL(runtime, NULL);
    }
}

static void options_from_an_older_header_work(void) {
    struct older {
        size_t size;
        uint32_t flavor, worker_threads;
    } older = {sizeof older, RT_FLAVOR_MULTI_THREAD, 1};
    /* On the heap, where a memory checker sees a read past the end. */
    void *options = memcpy(malloc(sizeof older), &older, sizeof older);
    rt_runtime *runtime;
    int before = count_threads();
    OK(rt_runtime_new(options, &runtime));
    free(options);
    EQUAL(count_threads(), before + 1);
    rt_runtime_free(runtime);
}

static __thread int is_set_up;

static void set_up_thread(void *counts) {
    EQUAL(is_set_up++, 0);
    bump((int *)counts);
}

static void tear_down_thread(void *counts) {
    EQUAL(is_set_up--, 1);
    EQUAL(rt_runtime_shutdown(rt_runtime_current(), RT_FOREVER), RT_E_WOULD_DEADLOCK);
    bump((int *)counts + 1);
}

static void *report_set_up(void *arg) { return is_set_up ? arg : NULL; }

static void hooks_surround_the_life_of_each_thread(uint32_t flavor) {
    int counts[2] = {0, 0}, is_multi = flavor == RT_FLAVOR_MULTI_THREAD;
    rt_options options = options_for(flavor);
    rt_runtime *runtime;
    rt_task *job;
    options.on_thread_start = set_up_thread;
    options.on_thread_stop = tear_down_thread;
    options.thread_arg = counts;
    OK(rt_runtime_new(&options, &runtime));
    EQUAL(run_inside(runtime, report_set_up, number(1)), is_multi);
    OK(rt_spawn_blocking_fn(runtime, report_set_up, number(1), &job));
    EQUAL(finish(job), 1);
    rt_runtime_free(runtime);
    CHECK(counts[0] >= (is_multi ? 3 : 1));
    EQUAL(counts[1], counts[0]);

    /* The first released header's options end before the hooks. */
    counts[0] = 0;
    options.size = offsetof(rt_options, on_thread_start);
    OK(rt_runtime_new(&options, &runtime));
    rt_runtime_free(runtime);
    EQUAL(counts[0], 0);
}

static void shutdown_cancels_tasks_and_refuses_new_ones(rt_runtime *runtime) {
    probe waiting = {0}, refused = {.open = 1};
    rt_task *task = spawn_waiting(runtime, &waiting), *none;
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
    EQUAL(waiting.states_dropped, 1);
    EQUAL(rt_join(task, 0, NULL), RT_E_CANCELLED);
    EQUAL(rt_spawn(runtime, probe_vtable(), &refused, &none), RT_E_SHUTDOWN);
    EQUAL(rt_spawn_blocking(runtime, probe_vtable(), &refused, &none), RT_E_SHUTDOWN);
    EQUAL(rt_spawn_fn(runtime, identity, NULL, &none), RT_E_SHUTDOWN);
    EQUAL(rt_spawn_blocking_fn(runtime, identity, NULL, &none), RT_E_SHUTDOWN);
    CHECK(!none && refused.polls == 0 && refused.states_dropped == 0);
    OK(rt_runtime_shutdown(runtime, 0));
    rt_task_free(task);
    rt_waker_free(waiting.waker);
}

static void a_shutdown_that_timed_out_can_be_repeated(rt_runtime *runtime) {
    blocker gate = {0};
    OK(rt_spawn_blocking_fn(runtime, block, &gate, NULL));
    await_count(&gate.entered, 1);
    EQUAL(rt_runtime_shutdown(runtime, 0), RT_E_TIMEOUT);
    EQUAL(rt_runtime_shutdown(runtime, 2 * MS), RT_E_TIMEOUT);
    bump(&gate.released);
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
}

static void *block_then_spawn(void *gate) {
    rt_runtime *runtime = rt_runtime_current();
    block(gate);
    return number(rt_spawn_fn(runtime, identity, NULL, NULL));
}

static void a_free_after_a_timeout_does_not_wait(uint32_t flavor) {
    rt_runtime *runtime = new_runtime(flavor);
    blocker gate = {0};
    rt_task *job;
    OK(rt_spawn_blocking_fn(runtime, block_then_spawn, &gate, &job));
    await_count(&gate.entered, 1);
    EQUAL(rt_runtime_shutdown(runtime, MS), RT_E_TIMEOUT);
    rt_runtime_free(runtime);
    bump(&gate.released);
    EQUAL(finish(job), RT_E_SHUTDOWN);
}

static void *end_late(void *gate) {
    bump(&((blocker *)gate)->entered);
    while (rt_spawn_fn(rt_runtime_current(), identity, NULL, NULL) == RT_OK) usleep(200);
    usleep(5000);
    bump(&((blocker *)gate)->released);
    return NULL;
}

static void a_free_waits_and_handles_outlive_it(uint32_t flavor) {
    rt_runtime *runtime = new_runtime(flavor);
    probe waiting = {0}, done = {.open = 1};
    blocker gate = {0};
    rt_task *cancelled = spawn_waiting(runtime, &waiting), *finished = spawn_probe(runtime, &done);
    run_until(runtime, &done.states_dropped, 1);
    OK(rt_spawn_blocking_fn(runtime, end_late, &gate, NULL));
    await_count(&gate.entered, 1);
    rt_runtime_free(runtime);
    CHECK(gate.released && waiting.states_dropped == 1 && done.values_dropped == 0);

    open_probe(&waiting);
    rt_abort(cancelled);
    EQUAL(rt_join(cancelled, RT_FOREVER, NULL), RT_E_CANCELLED);
    rt_task_free(cancelled);
    rt_task_free(finished);
    CHECK(waiting.polls == 1 && waiting.states_dropped == 1 && done.values_dropped == 1);
}

static void *join_task(void *task) { return number(rt_join(task, LONG, NULL)); }

static void a_free_ends_a_join_on_another_thread(uint32_t flavor) {
    rt_runtime *runtime = new_runtime(flavor);
    probe state = {0};
    rt_task *task = spawn_probe(runtime, &state);
    pthread_t joiner = start_thread(join_task, task);
    await_count(&state.polls, 1);
    rt_runtime_free(runtime);
    EQUAL(join_thread(joiner), RT_E_CANCELLED);
    rt_task_free(task);
    rt_waker_free(state.waker);
}

static void *free_runtime(void *runtime) {
    rt_runtime_free(runtime);
    return number(1);
}

static void a_task_or_a_job_may_free_its_runtime(uint32_t flavor) {
    for (int blocking = 0; blocking < 2; blocking++) {
        rt_runtime *runtime = new_runtime(flavor);
        probe other = {0};
        rt_task *bystander = spawn_waiting(runtime, &other), *task;
        OK((blocking ? rt_spawn_blocking_fn : rt_spawn_fn)(runtime, free_runtime, runtime, &task));
        EQUAL(finish(task), 1);
        EQUAL(rt_join(bystander, RT_FOREVER, NULL), RT_E_CANCELLED);
        rt_task_free(bystander);
        rt_waker_free(other.waker);
    }
}

static rt_status never(void *state, rt_context *cx, void **value) {
    (void)state, (void)cx, (void)value;
    return RT_PENDING;
}

static void join_sibling(void *sibling) {
    EQUAL(rt_join(*(rt_task **)sibling, RT_FOREVER, NULL), RT_E_WOULD_DEADLOCK);
}

static void a_drop_state_cannot_deadlock_shutdown_by_joining(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {never, join_sibling, NULL};
    rt_task *tasks[2];
    for (int i = 0; i < 2; i++) OK(rt_spawn(runtime, &vtable, &tasks[1 - i], &tasks[i]));
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
    for (int i = 0; i < 2; i++) rt_task_free(tasks[i]);
}

static void free_from_drop(void *runtime) { rt_runtime_free(runtime); }

static void a_drop_state_may_free_the_runtime_during_shutdown(uint32_t flavor) {
    static const rt_task_vtable vtable = {never, free_from_drop, NULL};
    rt_runtime *runtime = new_runtime(flavor);
    OK(rt_spawn(runtime, &vtable, runtime, NULL));
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
}

/* Only glibc says how much memory is in use. */
#ifdef __GLIBC__
static void *spawn_a_burst(void *runtime) {
    rt_task *tasks[2000];
    for (int i = 0; i < 2000; i++) OK(rt_spawn_fn(runtime, identity, NULL, &tasks[i]));
    for (int i = 0; i < 2000; i++) finish(tasks[i]);
    return NULL;
}

/* Each burst leaves hundreds of KiB with its thread, for reuse. */
static void a_thread_s_exit_and_a_free_give_back_the_memory_of_tasks(void) {
    size_t before = mallinfo2().uordblks;
    rt_runtime *runtime = new_runtime(RT_FLAVOR_CURRENT_THREAD);
    join_thread(start_thread(spawn_a_burst, runtime));
    spawn_a_burst(runtime);
    rt_runtime_free(runtime);
    CHECK(mallinfo2().uordblks < before + (64 << 10));
}
#endif

static void every_status_has_a_message_of_its_own(void) {
    for (rt_status a = RT_E_UNKNOWN_HOST - 1; a <= RT_PENDING; a++)
        for (rt_status b = a + 1; b <= RT_PENDING; b++)
            CHECK(strcmp(rt_status_message(a), rt_status_message(b)) != 0);
    CHECK(*rt_status_message(INT32_MIN));
}

static void the_version_is_the_header_s(void) {
    char text[40];
    int version = RT_HEADER_VERSION;
    sprintf(text, "%d.%d.%d", version / 1000000, version / 1000 % 1000, version % 1000);
    EQUAL(rt_version(), version);
#ifndef _WIN32
    EQUAL(RT_VERSION, version);
#endif
    EQUAL(strcmp(rt_version_string(), text), 0);
}

int main(void) {
    RUN(the_options_choose_the_threads());
    RUN(null_options_and_zeroes_give_a_multi_thread_runtime());
    RUN(threads_take_the_given_name());
    RUN(bad_options_are_refused());
    RUN(options_from_an_older_header_work());
    RUN_BOTH(shutdown_cancels_tasks_and_refuses_new_ones);
    RUN_BOTH(a_shutdown_that_timed_out_can_be_repeated);
    RUN_BOTH(a_drop_state_cannot_deadlock_shutdown_by_joining);
    for (uint32_t flavor = RT_FLAVOR_MULTI_THREAD; flavor <= RT_FLAVOR_CURRENT_THREAD; flavor++) {
        RUN(hooks_surround_the_life_of_each_thread(flavor));
        RUN(a_free_after_a_timeout_does_not_wait(flavor));
        RUN(a_free_waits_and_handles_outlive_it(flavor));
        RUN(a_free_ends_a_join_on_another_thread(flavor));
        RUN(a_task_or_a_job_may_free_its_runtime(flavor));
        RUN(a_drop_state_may_free_the_runtime_during_shutdown(flavor));
    }
#ifdef __GLIBC__
    RUN(a_thread_s_exit_and_a_free_give_back_the_memory_of_tasks());
#endif
    RUN(every_status_has_a_message_of_its_own());
    RUN(the_version_is_the_header_s());
    return 0;
}
