/* Spawning, joining, aborting and waking. */
#include "check.h"

static void a_join_gives_the_value_once_and_after_drop_state(rt_runtime *runtime) {
    probe state = {.open = 1};
    rt_task *task = spawn_probe(runtime, &state);
    void *value;
    OK(rt_join(task, RT_FOREVER, &value));
    EQUAL(value, &state);
    EQUAL(state.states_dropped, 1);
    CHECK(rt_task_is_finished(task));
    EQUAL(rt_join(task, RT_FOREVER, &value), RT_E_INVALID);
    EQUAL(value, NULL);
    rt_task_free(task);
    EQUAL(state.states_dropped, 1);
    EQUAL(state.values_dropped, 0);
}

static void any_other_status_fails_the_task_with_its_value(rt_runtime *runtime) {
    const rt_status statuses[] = {RT_E_FAILED, RT_E_CANCELLED, RT_E_TIMEOUT, 2, -1000};
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++) {
        probe state = {.open = 1, .status = statuses[i]};
        rt_task *task = spawn_probe(runtime, &state);
        void *value;
        EQUAL(rt_join(task, LONG, &value), RT_E_FAILED);
        EQUAL(value, &state);
        EQUAL(rt_join(task, 0, &value), RT_E_INVALID);
        rt_task_free(task);
        EQUAL(state.values_dropped, 0);
    }
}

static void a_value_that_nobody_takes_is_dropped_once(rt_runtime *runtime) {
    for (rt_status status = RT_E_INVALID; status <= RT_OK; status++) {
        probe unwanted = {.open = 1, .status = status}, unjoined = unwanted, detached = unwanted;
        probe abandoned = {.status = status};

        rt_task *task = spawn_probe(runtime, &unwanted);
        EQUAL(rt_join(task, RT_FOREVER, NULL), status == RT_OK ? RT_OK : RT_E_FAILED);
        EQUAL(unwanted.values_dropped, 1);
        rt_task_free(task);

        task = spawn_probe(runtime, &unjoined);
        while (!rt_task_is_finished(task)) run_inside(runtime, identity, NULL);
        EQUAL(unjoined.values_dropped, 0);
        rt_task_free(task);

        OK(rt_spawn(runtime, probe_vtable(), &detached, NULL));
        run_until(runtime, &detached.values_dropped, 1);

        rt_task_free(spawn_waiting(runtime, &abandoned));
        EQUAL(peek(&abandoned.states_dropped), 0);
        open_probe(&abandoned);
        run_until(runtime, &abandoned.values_dropped, 1);

        probe *all[] = {&unwanted, &unjoined, &detached, &abandoned};
        for (int i = 0; i < 4; i++) CHECK(all[i]->states_dropped == 1 && all[i]->values_dropped == 1);
    }
}

static rt_status give_state(void *state, rt_context *cx, void **value) {
    (void)cx;
    *value = state;
    return RT_OK;
}

static rt_status abort_self(void *handle, rt_context *cx, void **value) {
    (void)cx, (void)value;
    CHECK(*(rt_task **)handle != NULL);
    rt_abort(*(rt_task **)handle);
    return RT_PENDING;
}

static void a_task_finds_its_handle_set_at_its_first_poll(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {abort_self, NULL, NULL};
    for (int i = 0; i < 200; i++) {
        rt_task *task = NULL;
        OK(rt_spawn(runtime, &vtable, &task, &task));
        CHECK(rt_join(task, RT_FOREVER, NULL) == RT_E_CANCELLED);
        rt_task_free(task);
    }
}

static void null_drop_functions_and_null_values_are_skipped(rt_runtime *runtime) {
    static const rt_task_vtable bare = {give_state, NULL, NULL};
    static const rt_task_vtable picky = {give_state, NULL, probe_drop_value};
    rt_task *task;
    OK(rt_spawn(runtime, &bare, number(7), &task));
    OK(rt_join(task, RT_FOREVER, NULL));
    rt_task_free(task);
    OK(rt_spawn(runtime, &picky, NULL, &task));
    OK(rt_join(task, RT_FOREVER, NULL));
    rt_task_free(task);
}

static void a_join_that_timed_out_can_be_repeated(rt_runtime *runtime) {
    probe state = {0};
    rt_task *task = spawn_waiting(runtime, &state);
    EQUAL(rt_join(task, 0, NULL), RT_E_TIMEOUT);
    int64_t start = rt_now();
    EQUAL(rt_join(task, 5 * MS, NULL), RT_E_TIMEOUT);
    CHECK(rt_now() - start >= 5 * MS);
    EQUAL(rt_join(task, -2, NULL), RT_E_INVALID);
    CHECK(!rt_task_is_finished(task));
    open_probe(&state);
    OK(rt_join(task, INT64_MAX, NULL));
    rt_task_free(task);
}

static void a_timeout_of_zero_only_looks(rt_runtime *runtime) {
    probe state = {.open = 1};
    rt_task *task = spawn_probe(runtime, &state);
    EQUAL(rt_join(task, 0, NULL), RT_E_TIMEOUT);
    EQUAL(state.polls, 0);
    run_until(runtime, &state.states_dropped, 1);
    OK(rt_join(task, 0, NULL));
    rt_task_free(task);
}

static void an_abort_drops_the_state_before_the_join_reports_it(rt_runtime *runtime) {
    probe state = {0};
    rt_task *task = spawn_waiting(runtime, &state);
    void *value = &state;
    rt_abort(task);
    rt_abort(task);
    EQUAL(rt_join(task, RT_FOREVER, &value), RT_E_CANCELLED);
    EQUAL(value, NULL);
    CHECK(state.polls == 1 && state.states_dropped == 1 && state.values_dropped == 0);
    EQUAL(rt_join(task, 0, NULL), RT_E_CANCELLED);
    rt_task_free(task);
    open_probe(&state);
}

static void a_task_that_finished_first_keeps_its_result(rt_runtime *runtime) {
    probe state = {.open = 1};
    rt_task *task = spawn_probe(runtime, &state);
    run_until(runtime, &state.states_dropped, 1);
    rt_abort(task);
    EQUAL(finish(task), &state);
}

static void *abort_task(void *task) {
    rt_abort(task);
    return NULL;
}

static void an_abort_may_race_with_a_join(rt_runtime *runtime) {
    for (int round = 0; round < 100; round++) {
        probe state = {.open = round % 2};
        rt_task *task = spawn_probe(runtime, &state);
        pthread_t aborter = start_thread(abort_task, task);
        rt_status status = rt_join(task, RT_FOREVER, NULL);
        CHECK(status == RT_E_CANCELLED || (status == RT_OK && state.open));
        EQUAL(state.states_dropped, 1);
        EQUAL(state.values_dropped, status == RT_OK);
        join_thread(aborter);
        rt_task_free(task);
        rt_waker_free(state.waker);
    }
}

static void *join_task(void *task) { return number(rt_join(task, RT_FOREVER, NULL)); }

static rt_status relay(void *task, rt_context *cx, void **value) {
    return rt_join_poll(task, cx, value);
}

static const rt_task_vtable relay_vtable = {relay, NULL, probe_drop_value};

static void of_many_joiners_all_wake_and_one_gets_the_value(rt_runtime *runtime) {
    for (int round = 0; round < 20; round++) {
        probe state = {0};
        rt_task *task = spawn_waiting(runtime, &state), *relays[3];
        pthread_t threads[3];
        int winners = 0;
        for (int i = 0; i < 3; i++) {
            threads[i] = start_thread(join_task, task);
            OK(rt_spawn(runtime, &relay_vtable, task, &relays[i]));
        }
        EQUAL(rt_join(task, round * MS / 10, NULL), RT_E_TIMEOUT);
        open_probe(&state);
        for (int i = 0; i < 3; i++) {
            winners += join_thread(threads[i]) == RT_OK;
            winners += rt_join(relays[i], RT_FOREVER, NULL) == RT_OK;
            rt_task_free(relays[i]);
        }
        rt_task_free(task);
        CHECK(winners == 1 && state.values_dropped == 1);
    }
}

typedef struct branch {
    int depth, joined;
    intptr_t leaves;
    rt_task *children[2];
} branch;

static rt_task *spawn_branch(rt_runtime *runtime, int depth);

static rt_status branch_poll(void *state, rt_context *cx, void **value) {
    branch *self = state;
    if (self->depth > 0 && !self->children[0])
        for (int i = 0; i < 2; i++)
            self->children[i] = spawn_branch(rt_runtime_current(), self->depth - 1);
    for (; self->depth > 0 && self->joined < 2; self->joined++) {
        void *leaves;
        rt_status status = rt_join_poll(self->children[self->joined], cx, &leaves);
        if (status != RT_OK) return status;
        rt_task_free(self->children[self->joined]);
        self->leaves += (intptr_t)leaves;
    }
    *value = number(self->depth > 0 ? self->leaves : 1);
    return RT_OK;
}

static rt_task *spawn_branch(rt_runtime *runtime, int depth) {
    static const rt_task_vtable vtable = {branch_poll, free, NULL};
    branch *state = calloc(1, sizeof *state);
    rt_task *task;
    state->depth = depth;
    OK(rt_spawn(runtime, &vtable, state, &task));
    return task;
}

static void tasks_spawn_and_join_tasks(rt_runtime *runtime) {
    EQUAL(finish(spawn_branch(runtime, 10)), 1024);
}

static rt_status yield_until(void *counter, rt_context *cx, void **value) {
    (void)value;
    if (peek(counter)) return RT_OK;
    rt_context_yield(cx);
    return RT_PENDING;
}

static void a_yield_lets_other_tasks_and_timeouts_run(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {yield_until, NULL, NULL};
    probe other = {.open = 1};
    rt_task *task;
    OK(rt_spawn(runtime, &vtable, &other.polls, &task));
    EQUAL(rt_join(task, 2 * MS, NULL), RT_E_TIMEOUT);
    rt_task *second = spawn_probe(runtime, &other);
    finish(task);
    finish(second);
}

static void *wake_repeatedly(void *arg) {
    probe *state = arg;
    for (int polls = 2; polls <= 10; polls++) {
        rt_waker_wake(state->waker);
        await_count(&state->polls, polls);
    }
    open_probe(state);
    return NULL;
}

static void a_waker_works_from_any_thread_any_number_of_times(rt_runtime *runtime) {
    probe state = {0};
    rt_task *task = spawn_waiting(runtime, &state);
    pthread_t thread = start_thread(wake_repeatedly, &state);
    finish(task);
    join_thread(thread);
    EQUAL(state.polls, 11);
}

static void *try_to_block(void *task) {
    rt_runtime *runtime = rt_runtime_current();
    EQUAL(rt_join(task, RT_FOREVER, NULL), RT_E_WOULD_DEADLOCK);
    EQUAL(rt_join(task, 1, NULL), RT_E_WOULD_DEADLOCK);
    EQUAL(rt_join(task, 0, NULL), RT_E_TIMEOUT);
    EQUAL(rt_runtime_shutdown(runtime, RT_FOREVER), RT_E_WOULD_DEADLOCK);
    return runtime;
}

static void a_call_that_would_block_is_refused_inside_a_poll(rt_runtime *runtime) {
    probe state = {0};
    rt_task *task = spawn_waiting(runtime, &state);
    EQUAL(run_inside(runtime, try_to_block, task), runtime);
    EQUAL(rt_runtime_current(), NULL);
    open_probe(&state);
    finish(task);
}

static void null_is_refused_or_ignored_and_nothing_is_taken(rt_runtime *runtime) {
    static const rt_task_vtable no_poll = {NULL, probe_drop_state, NULL};
    probe state = {.open = 1};
    rt_task *task = number(1);
    EQUAL(rt_spawn(NULL, probe_vtable(), &state, &task), RT_E_INVALID);
    EQUAL(task, NULL);
    EQUAL(rt_spawn(runtime, NULL, &state, &task), RT_E_INVALID);
    EQUAL(rt_spawn(runtime, &no_poll, &state, &task), RT_E_INVALID);
    EQUAL(rt_spawn_blocking(runtime, &no_poll, &state, &task), RT_E_INVALID);
    EQUAL(rt_spawn_fn(runtime, NULL, NULL, &task), RT_E_INVALID);
    EQUAL(rt_spawn_blocking_fn(runtime, NULL, NULL, &task), RT_E_INVALID);
    EQUAL(state.states_dropped, 0);
    EQUAL(rt_runtime_new(NULL, NULL), RT_E_INVALID);
    EQUAL(rt_runtime_shutdown(NULL, 0), RT_E_INVALID);
    EQUAL(rt_join(NULL, 0, NULL), RT_E_INVALID);
    EQUAL(rt_join_poll(NULL, NULL, NULL), RT_E_INVALID);
    EQUAL(rt_context_waker(NULL), NULL);
    rt_runtime_free(NULL);
    rt_abort(NULL);
    rt_task_free(NULL);
    rt_context_yield(NULL);
    rt_waker_wake(NULL);
    rt_waker_free(NULL);
    task = spawn_probe(runtime, &state);
    EQUAL(rt_join_poll(task, NULL, NULL), RT_E_INVALID);
    EQUAL(finish(task), &state);
}

static void *spawn_and_join_many(void *runtime) {
    for (intptr_t i = 0; i < 200; i++) EQUAL(run_inside(runtime, identity, number(i)), i);
    return NULL;
}

static void many_threads_spawn_and_join_at_once(rt_runtime *runtime) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) threads[i] = start_thread(spawn_and_join_many, runtime);
    for (int i = 0; i < 4; i++) join_thread(threads[i]);
}

static void *wait_for_a_task(void *arg) {
    EQUAL(rt_runtime_shutdown(rt_runtime_current(), LONG), RT_E_WOULD_DEADLOCK);
    return number(run_inside(rt_runtime_current(), identity, arg));
}

static void a_blocking_job_may_wait_for_a_task(rt_runtime *runtime) {
    rt_task *job;
    OK(rt_spawn_blocking_fn(runtime, wait_for_a_task, number(5), &job));
    EQUAL(finish(job), 5);
}

static void only_a_queued_blocking_job_can_be_aborted(void) {
    rt_options options = options_for(RT_FLAVOR_MULTI_THREAD);
    rt_runtime *runtime;
    rt_task *running, *queued, *job;
    blocker gate = {0};
    probe aborted = {.open = 1}, done = {.open = 1}, pending = {0};
    options.max_blocking_threads = 1;
    OK(rt_runtime_new(&options, &runtime));
    OK(rt_spawn_blocking_fn(runtime, block, &gate, &running));
    await_count(&gate.entered, 1);
    OK(rt_spawn_blocking(runtime, probe_vtable(), &aborted, &queued));
    rt_abort(running);
    rt_abort(queued);
    bump(&gate.released);
    EQUAL(finish(running), &gate);
    EQUAL(rt_join(queued, RT_FOREVER, NULL), RT_E_CANCELLED);
    CHECK(aborted.polls == 0 && aborted.states_dropped == 1);
    rt_task_free(queued);

    OK(rt_spawn_blocking(runtime, probe_vtable(), &done, &job));
    CHECK(finish(job) == (intptr_t)&done && done.states_dropped == 1);
    OK(rt_spawn_blocking(runtime, probe_vtable(), &pending, &job));
    EQUAL(rt_join(job, RT_FOREVER, NULL), RT_E_FAILED);
    rt_task_free(job);
    rt_runtime_free(runtime);
}

int main(void) {
    RUN_BOTH(a_join_gives_the_value_once_and_after_drop_state);
    RUN_BOTH(any_other_status_fails_the_task_with_its_value);
    RUN_BOTH(a_value_that_nobody_takes_is_dropped_once);
    RUN_BOTH(null_drop_functions_and_null_values_are_skipped);
    RUN_BOTH(a_task_finds_its_handle_set_at_its_first_poll);
    RUN_BOTH(a_join_that_timed_out_can_be_repeated);
    RUN_CURRENT(a_timeout_of_zero_only_looks);
    RUN_BOTH(an_abort_drops_the_state_before_the_join_reports_it);
    RUN_BOTH(a_task_that_finished_first_keeps_its_result);
    RUN_BOTH(an_abort_may_race_with_a_join);
    RUN_BOTH(of_many_joiners_all_wake_and_one_gets_the_value);
    RUN_BOTH(tasks_spawn_and_join_tasks);
    RUN_BOTH(a_yield_lets_other_tasks_and_timeouts_run);
    RUN_BOTH(a_waker_works_from_any_thread_any_number_of_times);
    RUN_BOTH(a_call_that_would_block_is_refused_inside_a_poll);
    RUN_BOTH(null_is_refused_or_ignored_and_nothing_is_taken);
    RUN_BOTH(many_threads_spawn_and_join_at_once);
    RUN_BOTH(a_blocking_job_may_wait_for_a_task);
    RUN(only_a_queued_blocking_job_can_be_aborted());
    return 0;
}
