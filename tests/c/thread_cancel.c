/* No call is a cancellation point, nor is a callback that it makes. The request stays pending. */
#include "check.h"

static void reach_a_cancellation_point(void *calls) {
    pthread_testcancel();
    bump(calls);
}

static rt_status end_with_state(void *state, rt_context *cx, void **value) {
    (void)cx;
    reach_a_cancellation_point(*value = state);
    return RT_OK;
}

static void spawn_cancellable(rt_runtime *runtime, int *calls, rt_task **task) {
    static const rt_task_vtable vtable = {end_with_state, reach_a_cancellation_point,
                                          reach_a_cancellation_point};
    OK(rt_spawn(runtime, &vtable, calls, task));
}

static void use_sockets(rt_runtime *runtime) {
    char byte = 1;
    rt_listener *listener;
    rt_tcp *client, *server;
    rt_op *op;
    OK(rt_listen(runtime, "localhost", 0, &listener));
    connect_pair(runtime, listener, &client, &server);
    OK(rt_tcp_write(client, &byte, 1, &op));
    OK(settle(op).status);
    OK(rt_tcp_read(server, &byte, 1, &op));
    OK(settle(op).status);
    rt_tcp_free(client);
    rt_tcp_free(server);
    rt_listener_free(listener);
}

static void use_a_queue(rt_runtime *runtime) {
    rt_completion done;
    rt_cq *cq;
    rt_op *op;
    int fd;
    OK(rt_cq_new(&cq));
    OK(rt_cq_fd(cq, &fd));
    OK(rt_sleep(runtime, MS, &op));
    OK(rt_cq_post(cq, op, NULL));
    OK(rt_cq_next(cq, RT_FOREVER, &done));
    rt_op_free(op);
    rt_cq_free(cq);
}

static int calls, survived;

static void *use_everything_while_cancelled(void *flavor) {
    rt_task *task;
    EQUAL(pthread_cancel(pthread_self()), 0);
    rt_runtime *runtime = new_runtime((uint32_t)(intptr_t)flavor);
    use_sockets(runtime);
    use_a_queue(runtime);
    spawn_cancellable(runtime, &calls, &task);
    OK(rt_join(task, RT_FOREVER, NULL));
    rt_task_free(task);
    EQUAL(peek(&calls), 3);
    if (flavor == number(RT_FLAVOR_CURRENT_THREAD)) {
        spawn_cancellable(runtime, &calls, NULL);
        while (peek(&calls) < 6) CHECK(rt_runtime_tick(runtime) >= RT_OK);
    }
    spawn_cancellable(runtime, &calls, NULL);
    rt_runtime_free(runtime);
    bump(&survived);
    return NULL;
}

/* It has no locals, which AddressSanitizer would leave poisoned when the thread is unwound. */
static void *then_be_cancelled(void *flavor) {
    use_everything_while_cancelled(flavor);
    pthread_testcancel();
    return NULL;
}

static void a_request_waits_for_the_host_s_own_cancellation_point(uint32_t flavor) {
    calls = survived = 0;
    EQUAL(join_thread(start_thread(then_be_cancelled, number(flavor))), PTHREAD_CANCELED);
    EQUAL(peek(&survived), 1);
}

static void *cancel_own_thread(void *arg) {
    EQUAL(pthread_cancel(pthread_self()), 0);
    pthread_testcancel();
    return arg;
}

static void the_runtime_s_threads_cannot_be_cancelled(rt_runtime *runtime) {
    rt_task *job;
    EQUAL(run_inside(runtime, cancel_own_thread, runtime), runtime);
    OK(rt_spawn_blocking_fn(runtime, cancel_own_thread, runtime, &job));
    EQUAL(finish(job), runtime);
}

int main(void) {
    RUN(a_request_waits_for_the_host_s_own_cancellation_point(RT_FLAVOR_MULTI_THREAD));
    RUN(a_request_waits_for_the_host_s_own_cancellation_point(RT_FLAVOR_CURRENT_THREAD));
    RUN_MULTI(the_runtime_s_threads_cannot_be_cancelled);
    return 0;
}
