/* The four ways to wait for an op, with timers, deadlines, joins and sets. */
#include "check.h"

#ifdef __linux__
#include <glob.h>
#endif

static rt_op *sleep_for(rt_runtime *runtime, int64_t duration) {
    rt_op *op;
    OK(rt_sleep(runtime, duration, &op));
    return op;
}

static rt_op *recv_op(rt_receiver *receiver) {
    rt_op *op;
    OK(rt_recv(receiver, &op));
    return op;
}

static rt_status poll_op(void *op, rt_context *cx, void **value) {
    rt_result result;
    rt_status status = rt_op_poll(op, cx, &result);
    EQUAL(status, result.status);
    *value = result.value;
    return status;
}

static void free_op(void *op) { rt_op_free(op); }

typedef struct record {
    int calls;
    rt_result result;
} record;

static void note(void *arg, const rt_result *result) {
    ((record *)arg)->result = *result;
    bump(&((record *)arg)->calls);
}

enum { POLLED, WAITED, CALLED_BACK, POSTED, WAYS };

/* Gives the value of an op that must succeed, and frees it. */
static intptr_t wait_in_way(int way, rt_runtime *runtime, rt_op *op) {
    static const rt_task_vtable vtable = {poll_op, free_op, NULL};
    record seen = {0};
    rt_completion completion;
    rt_task *task;
    rt_cq *cq;
    switch (way) {
    case POLLED:
        OK(rt_spawn(runtime, &vtable, op, &task));
        return finish(task);
    case WAITED:
        seen.result = settle(op);
        break;
    case CALLED_BACK:
        OK(rt_op_then(op, runtime, note, &seen, &task));
        finish(task);
        EQUAL(seen.calls, 1);
        break;
    default:
        OK(rt_cq_new(&cq));
        OK(rt_cq_post(cq, op, &seen));
        OK(rt_cq_next(cq, RT_FOREVER, &completion));
        CHECK(completion.op == op && completion.tag == &seen);
        seen.result = completion.result;
        rt_op_free(op);
        rt_cq_free(cq);
    }
    OK(seen.result.status);
    return (intptr_t)seen.result.value;
}

static void send_seven(void *sender, const rt_result *result) {
    OK(result->status);
    OK(rt_try_send(sender, number(7)));
}

static void each_kind_of_op_can_be_waited_for_in_each_way(rt_runtime *runtime) {
    rt_sender *sender;
    rt_receiver *receiver;
    OK(rt_channel_new(1, NULL, &sender, &receiver));
    for (int way = 0; way < WAYS; way++) {
        int64_t start = rt_now();
        wait_in_way(way, runtime, sleep_for(runtime, 2 * MS));
        CHECK(rt_now() - start >= 2 * MS);

        OK(rt_op_then(sleep_for(runtime, MS), runtime, send_seven, sender, NULL));
        EQUAL(wait_in_way(way, runtime, recv_op(receiver)), 7);

        rt_task *task;
        rt_op *join;
        OK(rt_spawn_blocking_fn(runtime, identity, number(8), &task));
        OK(rt_join_op(task, &join));
        rt_task_free(task);
        EQUAL(wait_in_way(way, runtime, join), 8);
    }
    /* A callback may still be inside rt_try_send. */
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
    rt_sender_free(sender);
    rt_receiver_free(receiver);
}

static void a_deadline_is_on_the_monotonic_clock(rt_runtime *runtime) {
    int64_t deadline = rt_now() + 3 * MS;
    rt_op *op;
    OK(rt_sleep_until(runtime, deadline, &op));
    OK(settle(op).status);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    CHECK(now.tv_sec * 1000 * MS + now.tv_nsec >= deadline);
    OK(rt_sleep_until(runtime, INT64_MIN, &op));
    OK(settle(op).status);
    EQUAL(rt_sleep(runtime, -2, &op), RT_E_INVALID);
}

static void a_wait_may_time_out_and_a_result_comes_once(rt_runtime *runtime) {
    rt_op *never[] = {sleep_for(runtime, RT_FOREVER), sleep_for(runtime, INT64_MAX)};
    for (int i = 0; i < 2; i++) {
        EQUAL(rt_op_wait(never[i], 0, NULL), RT_E_TIMEOUT);
        EQUAL(rt_op_wait(never[i], MS, NULL), RT_E_TIMEOUT);
        rt_op_free(never[i]);
    }
    rt_op *op = sleep_for(runtime, 0);
    OK(rt_op_wait(op, LONG, NULL));
    EQUAL(rt_op_wait(op, LONG, NULL), RT_E_INVALID);
    EQUAL(rt_op_then(op, runtime, note, NULL, NULL), RT_E_INVALID);
    EQUAL(rt_op_expire_after(op, runtime, 0), RT_E_INVALID);
    rt_op_free(op);
}

static void *wait_inside(void *op) { return number(rt_op_wait(op, RT_FOREVER, NULL)); }

static void a_wait_inside_a_poll_is_refused(rt_runtime *runtime) {
    rt_op *op = sleep_for(runtime, 0);
    EQUAL(run_inside(runtime, wait_inside, op), RT_E_WOULD_DEADLOCK);
    OK(settle(op).status);
}

static void an_op_that_expires_loses_nothing(rt_runtime *runtime) {
    rt_sender *sender;
    rt_receiver *receiver;
    OK(rt_channel_new(1, NULL, &sender, &receiver));
    rt_op *op = recv_op(receiver);
    OK(rt_op_expire_after(op, runtime, MS));
    EQUAL(rt_op_wait(op, RT_FOREVER, NULL), RT_E_EXPIRED);
    OK(rt_try_send(sender, number(3)));

    rt_op *ready = recv_op(receiver);
    OK(rt_op_expire_after(ready, runtime, 0));
    EQUAL(settle(ready).value, 3);
    rt_op_free(op);
    rt_sender_free(sender);
    rt_receiver_free(receiver);
}

static void for_ever_is_no_deadline(void) {
    rt_runtime *runtime = new_runtime(RT_FLAVOR_MULTI_THREAD);
    rt_token *token;
    rt_op *op;
    OK(rt_token_new(NULL, &token));
    OK(rt_token_cancelled(token, &op));
    OK(rt_op_expire_after(op, runtime, RT_FOREVER));
    rt_runtime_free(runtime);
    EQUAL(rt_op_wait(op, 0, NULL), RT_E_TIMEOUT);
    rt_op_free(op);
    rt_token_free(token);
}

static int looks;

static rt_status poll_then_look(void *op, rt_context *cx, void **value) {
    rt_status status = poll_op(op, cx, value);
    if (status == RT_PENDING) EQUAL(rt_op_wait(op, 0, NULL), RT_E_TIMEOUT);
    bump(&looks);
    return status;
}

static void a_look_leaves_the_polling_task_its_wake_up(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {poll_then_look, free_op, NULL};
    rt_token *token;
    rt_task *task;
    rt_op *op;
    looks = 0;
    OK(rt_token_new(NULL, &token));
    OK(rt_token_cancelled(token, &op));
    OK(rt_spawn(runtime, &vtable, op, &task));
    run_until(runtime, &looks, 1);
    rt_token_cancel(token);
    finish(task);
    EQUAL(looks, 2);
    rt_token_free(token);
}

static void a_callback_runs_once_when_it_is_cancelled(rt_runtime *runtime) {
    record aborted = {0}, shut_down = {0};
    rt_op *refused = sleep_for(runtime, RT_FOREVER);
    rt_task *task;
    OK(rt_op_then(sleep_for(runtime, RT_FOREVER), runtime, note, &aborted, &task));
    OK(rt_op_then(sleep_for(runtime, RT_FOREVER), runtime, note, &shut_down, NULL));
    rt_abort(task);
    EQUAL(rt_join(task, RT_FOREVER, NULL), RT_E_CANCELLED);
    rt_task_free(task);
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
    EQUAL(rt_op_then(refused, runtime, note, &aborted, NULL), RT_E_SHUTDOWN);
    CHECK(aborted.calls == 1 && aborted.result.status == RT_E_CANCELLED);
    CHECK(shut_down.calls == 1 && shut_down.result.status == RT_E_CANCELLED);
    EQUAL(settle(refused).status, RT_E_SHUTDOWN);
}

static void a_timer_ends_with_its_runtime(uint32_t flavor) {
    rt_runtime *runtime = new_runtime(flavor);
    rt_op *waited = sleep_for(runtime, LONG), *unused = sleep_for(runtime, LONG), *none;
    EQUAL(rt_op_wait(waited, 0, NULL), RT_E_TIMEOUT);
    pthread_t waiter = start_thread(wait_inside, waited);
    usleep(2000);
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
    EQUAL(rt_sleep(runtime, 0, &none), RT_E_SHUTDOWN);
    rt_runtime_free(runtime);
    EQUAL(join_thread(waiter), RT_E_SHUTDOWN);
    rt_op_free(waited);
    EQUAL(settle(unused).status, RT_E_SHUTDOWN);
}

static void *look_until_it_ends(void *op) {
    rt_status status;
    while ((status = rt_op_wait(op, 0, NULL)) == RT_E_TIMEOUT) {}
    return number(status);
}

static void check_that_no_thread_is_named(const char *unwanted) {
#ifdef __linux__
    glob_t paths;
    EQUAL(glob("/proc/self/task/*/comm", 0, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        char name[32];
        FILE *file = fopen(paths.gl_pathv[i], "r");
        if (!file) continue;
        CHECK(!fgets(name, sizeof name, file) || !strstr(name, unwanted));
        fclose(file);
    }
    globfree(&paths);
#else
    /* RUN still finds a thread that stays. */
    (void)unwanted;
#endif
}

static void a_timer_that_races_with_a_free_starts_no_thread(void) {
    for (int round = 0; round < 20; round++) {
        rt_runtime *runtime = new_runtime(RT_FLAVOR_CURRENT_THREAD);
        rt_op *op = sleep_for(runtime, RT_FOREVER);
        pthread_t looker = start_thread(look_until_it_ends, op);
        usleep(300);
        rt_runtime_free(runtime);
        EQUAL(join_thread(looker), RT_E_SHUTDOWN);
        check_that_no_thread_is_named("rt-timers");
        rt_op_free(op);
    }
}

static void *free_runtime(void *runtime) {
    rt_runtime_free(runtime);
    return NULL;
}

static void a_wait_keeps_its_timeout_when_the_runtime_that_it_drives_ends(void) {
    rt_runtime *runtime = new_runtime(RT_FLAVOR_CURRENT_THREAD);
    rt_token *token;
    rt_task *task;
    rt_op *op;
    OK(rt_token_new(NULL, &token));
    OK(rt_token_cancelled(token, &op));
    OK(rt_spawn_fn(runtime, free_runtime, runtime, &task));
    int64_t start = rt_now();
    EQUAL(rt_op_wait(op, 20 * MS, NULL), RT_E_TIMEOUT);
    CHECK(rt_now() - start >= 20 * MS);
    finish(task);
    rt_op_free(op);
    rt_token_free(token);
}

static void *sleep_during_shutdown(void *entered) {
    bump(entered);
    while (rt_spawn_fn(rt_runtime_current(), identity, NULL, NULL) == RT_OK) usleep(200);
    return number(settle(sleep_for(rt_runtime_current(), 2 * MS)).status);
}

static void a_job_s_timers_still_fire_during_shutdown(rt_runtime *runtime) {
    int entered = 0;
    rt_task *job;
    OK(rt_spawn_blocking_fn(runtime, sleep_during_shutdown, &entered, &job));
    await_count(&entered, 1);
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
    OK(finish(job));
}

static void *sleep_without_end(void *entered) {
    rt_op *op = sleep_for(rt_runtime_current(), RT_FOREVER);
    bump(entered);
    EQUAL(settle(op).status, RT_E_SHUTDOWN);
    return NULL;
}

static void a_job_s_timers_fail_after_a_second_of_shutdown(rt_runtime *runtime) {
    int entered = 0;
    rt_task *job;
    OK(rt_spawn_blocking_fn(runtime, sleep_without_end, &entered, &job));
    await_count(&entered, 1);
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
    OK(finish(job));
}

static void a_queue_s_descriptor_is_readable_from_a_wake_until_a_look_finds_nothing(rt_runtime *runtime) {
    rt_completion completion;
    rt_sender *sender;
    rt_receiver *receiver;
    rt_cq *cq;
    int fd;
    OK(rt_channel_new(1, NULL, &sender, &receiver));
    OK(rt_cq_new(&cq));
    rt_op *op = recv_op(receiver);
    OK(rt_cq_post(cq, op, NULL));
    EQUAL(rt_cq_post(cq, op, NULL), RT_E_INVALID);
    EQUAL(rt_op_wait(op, 0, NULL), RT_E_INVALID);
    OK(rt_cq_fd(cq, &fd));
    CHECK(is_readable(fd, 0));
    EQUAL(rt_cq_next(cq, 0, &completion), RT_E_TIMEOUT);
    CHECK(!is_readable(fd, 0));

    OK(rt_op_then(sleep_for(runtime, MS), runtime, send_seven, sender, NULL));
    CHECK(is_readable(fd, -1));
    OK(rt_cq_next(cq, 0, &completion));
    EQUAL(completion.result.value, 7);
    EQUAL(rt_cq_next(cq, 0, &completion), RT_E_TIMEOUT);
    CHECK(!is_readable(fd, 0));
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
    rt_op_free(op);
    rt_cq_free(cq);
    rt_sender_free(sender);
    rt_receiver_free(receiver);
}

static void freeing_a_posted_op_or_its_queue_loses_no_message(void) {
    for (int queue_first = 0; queue_first < 2; queue_first++) {
        rt_completion completion;
        rt_sender *sender;
        rt_receiver *receiver;
        rt_cq *cq;
        void *message;
        OK(rt_channel_new(1, NULL, &sender, &receiver));
        OK(rt_cq_new(&cq));
        rt_op *op = recv_op(receiver);
        OK(rt_cq_post(cq, op, NULL));
        EQUAL(rt_cq_next(cq, 0, &completion), RT_E_TIMEOUT);
        if (queue_first) rt_cq_free(cq);
        OK(rt_try_send(sender, number(1)));
        rt_op_free(op);
        if (!queue_first) {
            EQUAL(rt_cq_next(cq, MS, &completion), RT_E_TIMEOUT);
            rt_cq_free(cq);
        }
        OK(rt_try_recv(receiver, &message));
        EQUAL(message, 1);
        rt_sender_free(sender);
        rt_receiver_free(receiver);
    }
}

enum { TAKERS = 4, EACH = 250 };

static void *take_completions(void *cq) {
    for (int i = 0; i < EACH; i++) {
        rt_completion completion;
        OK(rt_cq_next(cq, RT_FOREVER, &completion));
        bump(completion.tag);
        rt_op_free(completion.op);
    }
    return NULL;
}

static void threads_share_a_queue(rt_runtime *runtime) {
    int seen[TAKERS * EACH] = {0};
    pthread_t threads[TAKERS];
    rt_cq *cq;
    OK(rt_cq_new(&cq));
    for (int i = 0; i < TAKERS; i++) threads[i] = start_thread(take_completions, cq);
    for (int i = 0; i < TAKERS * EACH; i++)
        OK(rt_cq_post(cq, sleep_for(runtime, i % 7 * MS / 4), &seen[i]));
    for (int i = 0; i < TAKERS; i++) join_thread(threads[i]);
    for (int i = 0; i < TAKERS * EACH; i++) EQUAL(seen[i], 1);
    rt_cq_free(cq);
}

static rt_result join_next(rt_set *set) {
    rt_op *op;
    OK(rt_set_join_next(set, &op));
    return settle(op);
}

static void a_set_gives_results_in_the_order_that_tasks_end(rt_runtime *runtime) {
    probe states[3] = {{0}, {.status = RT_E_FAILED}, {0}};
    rt_set *set;
    OK(rt_set_new(&set));
    for (int i = 0; i < 3; i++) OK(rt_set_add(set, spawn_waiting(runtime, &states[i])));
    EQUAL(rt_set_size(set), 3);

    open_probe(&states[2]);
    rt_result result = join_next(set);
    CHECK(result.status == RT_OK && result.size == 2 && result.value == &states[2]);
    open_probe(&states[1]);
    result = join_next(set);
    CHECK(result.status == RT_E_FAILED && result.size == 1 && result.value == &states[1]);
    rt_set_abort_all(set);
    result = join_next(set);
    CHECK(result.status == RT_E_CANCELLED && result.size == 0);
    EQUAL(join_next(set).status, RT_E_CLOSED);
    rt_waker_free(states[0].waker);
    rt_set_free(set);
}

static void freeing_a_set_aborts_its_tasks_and_drops_their_values(rt_runtime *runtime) {
    probe waiting = {0}, done = {.open = 1};
    rt_set *set;
    OK(rt_set_new(&set));
    OK(rt_set_add(set, spawn_waiting(runtime, &waiting)));
    OK(rt_set_add(set, spawn_probe(runtime, &done)));
    run_until(runtime, &done.states_dropped, 1);
    rt_set_free(set);
    run_until(runtime, &waiting.states_dropped, 1);
    run_until(runtime, &done.values_dropped, 1);
    rt_waker_free(waiting.waker);
}

static void a_set_refuses_a_task_that_is_joined_elsewhere(rt_runtime *runtime) {
    rt_task *task;
    rt_set *set;
    rt_op *op;
    OK(rt_set_new(&set));
    OK(rt_spawn_fn(runtime, identity, NULL, &task));
    OK(rt_join_op(task, &op));
    EQUAL(rt_set_add(set, task), RT_E_INVALID);
    OK(settle(op).status);
    EQUAL(rt_set_add(set, task), RT_E_INVALID);
    EQUAL(rt_set_add(NULL, task), RT_E_INVALID);
    EQUAL(rt_set_size(set), 0);
    rt_task_free(task);
    rt_set_free(set);
}

static void null_is_refused_or_ignored(rt_runtime *runtime) {
    rt_op *op = sleep_for(runtime, 0), *none;
    rt_completion completion;
    int fd;
    EQUAL(rt_sleep(NULL, 0, &none), RT_E_INVALID);
    EQUAL(rt_sleep(runtime, 0, NULL), RT_E_INVALID);
    EQUAL(rt_join_op(NULL, &none), RT_E_INVALID);
    EQUAL(rt_set_join_next(NULL, &none), RT_E_INVALID);
    EQUAL(rt_op_poll(op, NULL, NULL), RT_E_INVALID);
    EQUAL(rt_op_wait(NULL, 0, NULL), RT_E_INVALID);
    EQUAL(rt_op_then(op, runtime, NULL, NULL, NULL), RT_E_INVALID);
    EQUAL(rt_op_then(op, NULL, note, NULL, NULL), RT_E_INVALID);
    EQUAL(rt_cq_post(NULL, op, NULL), RT_E_INVALID);
    EQUAL(rt_cq_next(NULL, 0, &completion), RT_E_INVALID);
    EQUAL(rt_cq_fd(NULL, &fd), RT_E_INVALID);
    EQUAL(fd, -1);
    rt_op_free(NULL);
    rt_cq_free(NULL);
    rt_set_free(NULL);
    OK(settle(op).status);
}

/* Sets a deadline on an op only once it has begun to wait. */
static rt_status expire_late(void *op, rt_context *cx, void **value) {
    rt_status status = rt_op_poll(op, cx, NULL);
    if (status == RT_PENDING) OK(rt_op_expire_after(op, rt_runtime_current(), MS));
    *value = number(status);
    return status == RT_PENDING ? RT_PENDING : RT_OK;
}

static void a_deadline_reaches_a_task_that_is_waiting_already(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {expire_late, free_op, NULL};
    rt_task *task;
    OK(rt_spawn(runtime, &vtable, sleep_for(runtime, RT_FOREVER), &task));
    EQUAL(finish(task), RT_E_EXPIRED);
}

static void of_any_number_of_deadlines_the_earliest_counts(rt_runtime *runtime) {
    rt_op *op = sleep_for(runtime, RT_FOREVER);
    for (int i = 0; i < 200000; i++) OK(rt_op_expire_after(op, runtime, i == 1000 ? MS : 10 * LONG));
    EQUAL(settle(op).status, RT_E_EXPIRED);
}

int main(void) {
    RUN_BOTH(each_kind_of_op_can_be_waited_for_in_each_way);
    RUN_BOTH(a_deadline_is_on_the_monotonic_clock);
    RUN_BOTH(a_wait_may_time_out_and_a_result_comes_once);
    RUN_BOTH(a_wait_inside_a_poll_is_refused);
    RUN_BOTH(an_op_that_expires_loses_nothing);
    RUN_BOTH(a_deadline_reaches_a_task_that_is_waiting_already);
    RUN_MULTI(of_any_number_of_deadlines_the_earliest_counts);
    RUN(for_ever_is_no_deadline());
    RUN_BOTH(a_look_leaves_the_polling_task_its_wake_up);
    RUN_BOTH(a_callback_runs_once_when_it_is_cancelled);
    RUN(a_timer_ends_with_its_runtime(RT_FLAVOR_MULTI_THREAD));
    RUN(a_timer_ends_with_its_runtime(RT_FLAVOR_CURRENT_THREAD));
    RUN(a_wait_keeps_its_timeout_when_the_runtime_that_it_drives_ends());
    RUN(a_timer_that_races_with_a_free_starts_no_thread());
    RUN_BOTH(a_job_s_timers_still_fire_during_shutdown);
    RUN_BOTH(a_job_s_timers_fail_after_a_second_of_shutdown);
    RUN_MULTI(a_queue_s_descriptor_is_readable_from_a_wake_until_a_look_finds_nothing);
    RUN(freeing_a_posted_op_or_its_queue_loses_no_message());
    RUN_MULTI(threads_share_a_queue);
    RUN_BOTH(a_set_gives_results_in_the_order_that_tasks_end);
    RUN_BOTH(freeing_a_set_aborts_its_tasks_and_drops_their_values);
    RUN_BOTH(a_set_refuses_a_task_that_is_joined_elsewhere);
    RUN_MULTI(null_is_refused_or_ignored);
    return 0;
}
