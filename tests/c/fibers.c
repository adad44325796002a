/* Fibers: waiting, yielding, cancellation, and the code that runs on their stacks. */
#include "fibers.h"

static void *count_leaves(void *arg) {
    intptr_t depth = (intptr_t)arg;
    if (depth == 0) return number(1);
    rt_task *left = spawn_fiber(rt_runtime_current(), count_leaves, number(depth - 1));
    rt_task *right = spawn_fiber(rt_runtime_current(), count_leaves, number(depth - 1));
    return number(finish(left) + finish(right));
}

static void fibers_spawn_and_join_fibers(rt_runtime *runtime) {
    EQUAL(finish(spawn_fiber(runtime, count_leaves, number(7))), 128);
}

static void *release(void *state) { return bump(&((blocker *)state)->released), NULL; }

/* Starts a job that ends only once this thread has been free to run another task. */
static rt_task *job_that_needs_this_thread(rt_runtime *pool, blocker *state) {
    rt_task *job;
    OK(rt_spawn_blocking_fn(pool, block, state, &job));
    await_count(&state->entered, 1);
    OK(rt_spawn_fn(rt_runtime_current(), release, state, NULL));
    return job;
}

static rt_op *as_op(rt_task *task) {
    rt_op *op;
    OK(rt_join_op(task, &op));
    rt_task_free(task);
    return op;
}

static void *wait_in_every_way(void *unused) {
    rt_runtime *runtime = rt_runtime_current(), *other = new_runtime(RT_FLAVOR_MULTI_THREAD);
    blocker states[5] = {{0}};
    rt_completion completion;
    rt_cq *cq;
    finish(job_that_needs_this_thread(runtime, &states[0]));
    OK(settle(as_op(job_that_needs_this_thread(runtime, &states[1]))).status);
    OK(rt_cq_new(&cq));
    OK(rt_cq_post(cq, as_op(job_that_needs_this_thread(runtime, &states[2])), NULL));
    OK(rt_cq_next(cq, LONG, &completion));
    rt_op_free(completion.op);
    rt_cq_free(cq);
    rt_task_free(job_that_needs_this_thread(other, &states[3]));
    OK(rt_runtime_shutdown(other, LONG));
    rt_runtime_free(other);
    other = new_runtime(RT_FLAVOR_CURRENT_THREAD);
    rt_task *job = job_that_needs_this_thread(other, &states[4]);
    rt_runtime_free(other);
    OK(rt_join(job, 0, NULL));
    rt_task_free(job);
    EQUAL(rt_runtime_shutdown(runtime, LONG), RT_E_WOULD_DEADLOCK);
    return unused;
}

static void every_wait_frees_the_thread(rt_runtime *runtime) {
    finish(spawn_fiber(runtime, wait_in_every_way, NULL));
    rt_runtime_free(runtime);
}

static void *keep_state(void *arg) {
    int ours = (int)(intptr_t)arg;
    pid_t thread = gettid();
    EQUAL(ours % 2 ? rt_join(NULL, 0, NULL) : rt_sleep_wait(-2), RT_E_INVALID);
    const char *failure = rt_last_error();
    for (int i = 0; i < 20; i++) {
        errno = ours;
        OK(i % 2 ? rt_yield() : rt_sleep_wait(MS / 10));
        EQUAL(errno, ours);
        EQUAL(rt_last_error(), failure);
        EQUAL(gettid(), thread);
    }
    return NULL;
}

static void a_fiber_keeps_its_thread_its_errno_and_its_last_error(rt_runtime *runtime) {
    rt_task *tasks[50];
    for (int i = 0; i < 50; i++) tasks[i] = spawn_fiber(runtime, keep_state, number(1000 + i));
    for (int i = 0; i < 50; i++) finish(tasks[i]);
}

static void *set_flag(void *flag) { return bump(flag), NULL; }

static void *loop_on_ready_waits(void *unused) {
    rt_token *token;
    rt_mutex *mutex;
    rt_op *op;
    OK(rt_token_new(NULL, &token));
    rt_token_cancel(token);
    OK(rt_mutex_new(&mutex));
    for (int kind = 0; kind < 3; kind++) {
        int flag = 0;
        OK(rt_spawn_fn(rt_runtime_current(), set_flag, &flag, NULL));
        while (!peek(&flag)) {
            if (kind == 0) OK(rt_token_cancelled(token, &op)), OK(settle(op).status);
            if (kind == 1) OK(rt_mutex_lock_wait(mutex, 1)), OK(rt_mutex_unlock(mutex));
            if (kind == 2) OK(rt_sleep_wait(0));
        }
    }
    rt_mutex_free(mutex);
    rt_token_free(token);
    return unused;
}

static void a_fiber_that_never_has_to_wait_starves_nobody(rt_runtime *runtime) {
    finish(spawn_fiber(runtime, loop_on_ready_waits, NULL));
}

static void check_that_every_wait_is_cancelled(void) {
    rt_sender *sender;
    rt_receiver *receiver;
    rt_op *op;
    void *message;
    OK(rt_channel_new(2, NULL, &sender, &receiver));
    OK(rt_send_wait(sender, number(5), 0));
    EQUAL(rt_recv_wait(receiver, LONG, &message), RT_E_CANCELLED);
    EQUAL(rt_send_wait(sender, number(6), RT_FOREVER), RT_E_CANCELLED);
    EQUAL(rt_yield(), RT_E_CANCELLED);
    EQUAL(rt_sleep_wait(1), RT_E_CANCELLED);
    OK(rt_recv(receiver, &op));
    EQUAL(rt_op_wait(op, RT_FOREVER, NULL), RT_E_CANCELLED);
    EQUAL(rt_op_wait_any(&op, 1, RT_FOREVER, NULL, NULL), RT_E_CANCELLED);
    rt_op_free(op);
    OK(rt_recv_wait(receiver, 0, &message));
    EQUAL(message, 5);
    rt_sender_free(sender);
    rt_receiver_free(receiver);
}

static void *clean_up(void *state) {
    sleep_until_cancelled(state);
    check_that_every_wait_is_cancelled();
    return bump(&((sleeper *)state)->started), state;
}

static void cancellation_fails_the_present_wait_and_every_later_one(rt_runtime *runtime) {
    sleeper states[20] = {{0}};
    rt_task *tasks[20];
    for (int i = 0; i < 20; i++) tasks[i] = spawn_fiber(runtime, clean_up, &states[i]);
    for (int i = 0; i < 20; i++) run_until(runtime, &states[i].started, 1);
    for (int i = 0; i < 20; i++) {
        if (i < 10) rt_abort(tasks[i]);
        if (i == 10) OK(rt_runtime_shutdown(runtime, RT_FOREVER));
        expect_cancelled(tasks[i]);
        check_ended_at_home(&states[i]);
        EQUAL(states[i].started, 2);
    }
    EQUAL(rt_spawn_fiber(runtime, NULL, identity, NULL, &tasks[0]), RT_E_SHUTDOWN);
}

static void *never_run(void *unused) { return CHECK(!"a cancelled fiber started"), unused; }

static void *cancel_itself(void *handle) {
    rt_task *child = spawn_fiber(rt_runtime_current(), never_run, NULL);
    if (handle) {
        rt_abort(child);
        expect_cancelled(child);
        rt_abort(*(rt_task **)handle);
    } else {
        rt_task_free(child);
        EQUAL(rt_runtime_shutdown(rt_runtime_current(), 0), RT_E_TIMEOUT);
    }
    check_that_every_wait_is_cancelled();
    return NULL;
}

static void count_drop(void *drops) { ++*(int *)drops; }

static void only_a_fiber_that_never_starts_has_its_argument_dropped(void) {
    rt_options flavor = {.size = sizeof flavor, .flavor = RT_FLAVOR_CURRENT_THREAD};
    rt_spawn_options options = {.size = sizeof options, .drop_arg = count_drop};
    int ran = 0, aborted = 0, left = 0, refused = 0;
    rt_runtime *runtime;
    rt_task *tasks[2];
    OK(rt_runtime_new(&flavor, &runtime));
    OK(rt_spawn_fiber(runtime, &options, identity, &aborted, &tasks[0]));
    OK(rt_spawn_fiber(runtime, &options, identity, &ran, &tasks[1]));
    rt_abort(tasks[0]);
    EQUAL(rt_join(tasks[0], RT_FOREVER, NULL), RT_E_CANCELLED);
    EQUAL(aborted, 1);
    OK(rt_join(tasks[1], RT_FOREVER, NULL));
    OK(rt_spawn_fiber(runtime, &options, identity, &left, NULL));
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
    EQUAL(rt_spawn_fiber(runtime, &options, identity, &refused, NULL), RT_E_SHUTDOWN);
    CHECK(ran == 0 && aborted == 1 && left == 1 && refused == 0);
    rt_task_free(tasks[0]), rt_task_free(tasks[1]);
    rt_runtime_free(runtime);
}

static void a_running_fiber_is_cancelled_and_an_unstarted_one_never_runs(rt_runtime *runtime) {
    rt_spawn_options options = spawn_options("named", 0);
    rt_task *task;
    OK(rt_spawn_fiber(runtime, &options, cancel_itself, &task, &task));
    expect_cancelled(task);
    expect_cancelled(spawn_fiber(runtime, cancel_itself, NULL));
    rt_runtime_free(runtime);
}

static int refusals;

static void try_to_wait(void *unused) {
    (void)unused;
    EQUAL(rt_sleep_wait(1), RT_E_WOULD_DEADLOCK);
    EQUAL(rt_yield(), RT_E_WOULD_DEADLOCK);
    bump(&refusals);
}

static void visit_and_try_to_wait(void *seen, const rt_task_info *task) {
    if (task->id == rt_task_id(seen)) try_to_wait(NULL);
}

static void *run_other_code_on_this_stack(void *handle) {
    rt_sender *sender;
    rt_receiver *receiver;
    OK(rt_channel_new(1, try_to_wait, &sender, &receiver));
    OK(rt_try_send(sender, number(1)));
    OK(rt_recv_wait(receiver, RT_FOREVER, NULL));
    rt_sender_free(sender);
    rt_receiver_free(receiver);
    OK(rt_runtime_visit(rt_runtime_current(), visit_and_try_to_wait, *(rt_task **)handle));
    return number(rt_sleep_wait(1));
}

static void a_callback_on_a_fiber_s_stack_is_not_the_fiber(rt_runtime *runtime) {
    rt_task *task;
    refusals = 0;
    OK(rt_spawn_fiber(runtime, NULL, run_other_code_on_this_stack, &task, &task));
    OK(finish(task));
    EQUAL(refusals, 2);
}

static void *wait_for_permit(void *semaphore) {
    return number(rt_semaphore_acquire_wait(semaphore, 1, LONG));
}

static void note_lock_waiter(void *seen, const rt_task_info *task) {
    if (!strcmp(task->name, "porter") && !strcmp(task->state, "waiting: lock")) bump(seen);
}

static void a_dump_names_a_fiber_and_its_wait_and_not_its_timeout(rt_runtime *runtime) {
    rt_spawn_options options = spawn_options("porter", 0);
    rt_semaphore *semaphore;
    rt_task *task;
    OK(rt_semaphore_new(0, &semaphore));
    OK(rt_spawn_fiber(runtime, &options, wait_for_permit, semaphore, &task));
    for (int seen = 0; !seen; run_inside(runtime, identity, NULL))
        OK(rt_runtime_visit(runtime, note_lock_waiter, &seen));
    OK(rt_semaphore_release(semaphore, 1));
    OK(finish(task));
    rt_semaphore_free(semaphore);
}

static void bad_options_are_refused_by_every_spawn(rt_runtime *runtime) {
    rt_spawn_options good = spawn_options("good", 1), bad[4] = {good, good, good, good};
    probe state = {.open = 1};
    rt_task *task;
    bad[0].size = 0;
    bad[1].size = sizeof good + 8;
    bad[2].name = "\xff";
    bad[3].priority = 99;
    for (int i = 0; i < 4; i++) {
        EQUAL(rt_spawn_fiber(runtime, &bad[i], identity, NULL, &task), RT_E_INVALID);
        EQUAL(rt_spawn_with(runtime, &bad[i], probe_vtable(), &state, &task), RT_E_INVALID);
        EQUAL(rt_spawn_blocking_with(runtime, &bad[i], probe_vtable(), &state, &task), RT_E_INVALID);
    }
    EQUAL(state.states_dropped, 0);
    bad[0] = spawn_options(NULL, SIZE_MAX);
    EQUAL(rt_spawn_fiber(runtime, &bad[0], identity, NULL, &task), RT_E_INVALID);
    CHECK(strstr(rt_last_error(), "stack_size"));
    EQUAL(rt_spawn_fiber(runtime, NULL, NULL, NULL, &task), RT_E_INVALID);
    EQUAL(rt_spawn_fiber(NULL, NULL, identity, NULL, &task), RT_E_INVALID);
    OK(rt_spawn_fiber(runtime, &good, identity, number(3), &task));
    EQUAL(finish(task), 3);
    OK(rt_spawn_with(runtime, &good, probe_vtable(), &state, &task));
    EQUAL(finish(task), &state);
    OK(rt_spawn_blocking_with(runtime, NULL, probe_vtable(), &state, &task));
    EQUAL(finish(task), &state);
}

/* For a test that needs all tasks on one thread, and that frees the runtime. */
#define RUN_ON_ONE_THREAD(test)                                                                    \
    RUN(test(new_one_worker_runtime()));                                                           \
    RUN(test(new_runtime(RT_FLAVOR_CURRENT_THREAD)))

int main(void) {
    RUN_BOTH(fibers_spawn_and_join_fibers);
    RUN_ON_ONE_THREAD(every_wait_frees_the_thread);
    RUN(only_a_fiber_that_never_starts_has_its_argument_dropped());
    RUN_BOTH(a_fiber_keeps_its_thread_its_errno_and_its_last_error);
    RUN_CURRENT(a_fiber_that_never_has_to_wait_starves_nobody);
    RUN_BOTH(cancellation_fails_the_present_wait_and_every_later_one);
    RUN_ON_ONE_THREAD(a_running_fiber_is_cancelled_and_an_unstarted_one_never_runs);
    RUN_BOTH(a_callback_on_a_fiber_s_stack_is_not_the_fiber);
    RUN_BOTH(a_dump_names_a_fiber_and_its_wait_and_not_its_timeout);
    RUN_BOTH(bad_options_are_refused_by_every_spawn);
    return 0;
}
