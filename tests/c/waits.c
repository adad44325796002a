/* The calls that wait in a straight line: on a thread, in a job and in a fiber. */
#include "fibers.h"

static void *send_later(void *sender) {
    OK(rt_sleep_wait(MS));
    return number(rt_send_wait(sender, number(9), LONG));
}

static void *a_channel_s_timeouts_lose_nothing(void *runtime) {
    rt_sender *sender;
    rt_receiver *receiver;
    void *message = number(1);
    OK(rt_channel_new(1, NULL, &sender, &receiver));
    for (int64_t timeout = 0; timeout <= MS; timeout += MS) {
        int64_t start = rt_now();
        EQUAL(rt_recv_wait(receiver, timeout, &message), RT_E_TIMEOUT);
        CHECK(!message && rt_now() - start >= timeout);
        OK(rt_send_wait(sender, number(7), timeout));
        EQUAL(rt_send_wait(sender, number(8), timeout), RT_E_TIMEOUT);
        OK(rt_recv_wait(receiver, timeout, &message));
        EQUAL(message, 7);
    }
    rt_task *task = spawn_fiber(runtime, send_later, sender);
    OK(rt_recv_wait(receiver, LONG, &message));
    EQUAL(message, 9);
    OK(finish(task));
    rt_receiver_close(receiver);
    EQUAL(rt_send_wait(sender, NULL, RT_FOREVER), RT_E_CLOSED);
    EQUAL(rt_recv_wait(receiver, RT_FOREVER, &message), RT_E_CLOSED);
    rt_sender_free(sender);
    rt_receiver_free(receiver);
    return NULL;
}

static void *unlock(void *mutex) { return number(rt_mutex_unlock(mutex)); }

static void *a_lock_s_timeouts_lose_nothing(void *runtime) {
    rt_semaphore *semaphore;
    rt_mutex *mutex;
    OK(rt_mutex_new(&mutex));
    OK(rt_mutex_lock_wait(mutex, 0));
    EQUAL(rt_mutex_lock_wait(mutex, MS), RT_E_TIMEOUT);
    rt_task *task = spawn_fiber(runtime, unlock, mutex);
    OK(rt_mutex_lock_wait(mutex, RT_FOREVER));
    OK(finish(task));
    OK(rt_mutex_unlock(mutex));
    rt_mutex_free(mutex);

    OK(rt_semaphore_new(2, &semaphore));
    EQUAL(rt_semaphore_acquire_wait(semaphore, 3, MS), RT_E_TIMEOUT);
    OK(rt_semaphore_acquire_wait(semaphore, 2, 0));
    rt_semaphore_close(semaphore);
    EQUAL(rt_semaphore_acquire_wait(semaphore, 1, RT_FOREVER), RT_E_CLOSED);
    rt_semaphore_free(semaphore);
    return NULL;
}

static void *a_sleep_is_never_short(void *runtime) {
    int64_t start = rt_now();
    OK(rt_sleep_wait(3 * MS));
    CHECK(rt_now() - start >= 3 * MS);
    OK(rt_sleep_wait(0));
    OK(rt_yield());
    return runtime;
}

static void *the_first_of_several_ops_ends_and_the_rest_take_nothing(void *runtime) {
    rt_sender *sender;
    rt_receiver *receiver;
    rt_op *ops[4] = {NULL};
    rt_result result;
    size_t index;
    void *message;
    OK(rt_channel_new(2, NULL, &sender, &receiver));
    OK(rt_recv(receiver, &ops[0]));
    OK(rt_recv(receiver, &ops[1]));
    for (int64_t timeout = 0; timeout <= MS; timeout += MS) {
        EQUAL(rt_op_wait_any(ops, 4, timeout, &index, &result), RT_E_TIMEOUT);
        EQUAL(index, 4);
    }
    OK(rt_sleep(runtime, MS, &ops[3]));
    OK(rt_op_wait_any(ops, 4, RT_FOREVER, &index, &result));
    EQUAL(index, 3);
    OK(rt_try_send(sender, number(1)));
    OK(rt_try_send(sender, number(2)));
    OK(rt_op_wait_any(ops, 4, LONG, &index, &result));
    CHECK(index == 0 && result.value == number(1));
    EQUAL(rt_op_wait_any(ops, 1, LONG, &index, &result), RT_E_INVALID);
    for (int i = 0; i < 4; i++) rt_op_free(ops[i]);
    OK(rt_try_recv(receiver, &message));
    EQUAL(message, 2);
    rt_sender_free(sender);
    rt_receiver_free(receiver);
    return NULL;
}

static void *an_op_that_is_always_ready_starves_no_other(void *runtime) {
    int64_t deadline = rt_now() + MS;
    rt_token *token;
    OK(rt_token_new(NULL, &token));
    rt_token_cancel(token);
    for (size_t index = 0; index == 0;) {
        rt_op *ops[2];
        OK(rt_token_cancelled(token, &ops[0]));
        OK(rt_sleep_until(runtime, deadline, &ops[1]));
        OK(rt_op_wait_any(ops, 2, RT_FOREVER, &index, NULL));
        rt_op_free(ops[0]);
        rt_op_free(ops[1]);
    }
    rt_token_free(token);
    return NULL;
}

static void everywhere(rt_fn test) {
    for (uint32_t flavor = 0; flavor < 2; flavor++) {
        rt_runtime *runtime = new_runtime(flavor);
        rt_task *job;
        test(runtime);
        finish(spawn_fiber(runtime, test, runtime));
        OK(rt_spawn_blocking_fn(runtime, test, runtime, &job));
        finish(job);
        rt_runtime_free(runtime);
    }
}

static void *wait_in_a_poll(void *mutex) {
    EQUAL(rt_sleep_wait(1), RT_E_WOULD_DEADLOCK);
    EQUAL(rt_yield(), RT_E_WOULD_DEADLOCK);
    EQUAL(rt_mutex_lock_wait(mutex, 1), RT_E_WOULD_DEADLOCK);
    return number(rt_mutex_lock_wait(mutex, 0));
}

static void misuse_is_refused(rt_runtime *runtime) {
    rt_mutex *mutex;
    rt_op *op;
    rt_cq *cq;
    OK(rt_mutex_new(&mutex));
    OK(run_inside(runtime, wait_in_a_poll, mutex));
    EQUAL(rt_sleep_wait(-2), RT_E_INVALID);
    EQUAL(rt_mutex_lock_wait(mutex, -2), RT_E_INVALID);
    EQUAL(rt_mutex_lock_wait(NULL, 0), RT_E_INVALID);
    EQUAL(rt_semaphore_acquire_wait(NULL, 1, 0), RT_E_INVALID);
    EQUAL(rt_send_wait(NULL, NULL, 0), RT_E_INVALID);
    EQUAL(rt_recv_wait(NULL, 0, NULL), RT_E_INVALID);
    OK(rt_mutex_lock(mutex, &op));
    EQUAL(rt_op_wait_any(NULL, 1, 0, NULL, NULL), RT_E_INVALID);
    EQUAL(rt_op_wait_any(&op, 0, RT_FOREVER, NULL, NULL), RT_E_INVALID);
    EQUAL(rt_op_wait_any(&op, SIZE_MAX, 0, NULL, NULL), RT_E_INVALID);
    OK(rt_cq_new(&cq));
    OK(rt_cq_post(cq, op, NULL));
    EQUAL(rt_op_wait_any(&op, 1, RT_FOREVER, NULL, NULL), RT_E_INVALID);
    rt_op_free(op);
    rt_cq_free(cq);
    rt_mutex_free(mutex);
}

int main(void) {
    RUN(everywhere(a_channel_s_timeouts_lose_nothing));
    RUN(everywhere(a_lock_s_timeouts_lose_nothing));
    RUN(everywhere(a_sleep_is_never_short));
    RUN(everywhere(the_first_of_several_ops_ends_and_the_rest_take_nothing));
    RUN(everywhere(an_op_that_is_always_ready_starves_no_other));
    RUN_MULTI(misuse_is_refused);
    return 0;
}
