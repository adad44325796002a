/* Each way to pass control from one thread to another passes plain memory with it. Nothing here orders
 * anything but the library, so ThreadSanitizer reports whatever order it has not been told of. */
#include "check.h"

enum { ROUNDS = 200, WRITERS = 4 };

static int *box(int value) {
    int *made = malloc(sizeof *made);
    *made = value;
    return made;
}

static int unbox(void *boxed) {
    int value = *(int *)boxed;
    free(boxed);
    return value;
}

static void *add_one(void *boxed) { return box(unbox(boxed) + 1); }

static rt_status yield_then_add(void *state, rt_context *cx, void **value) {
    if (++*(int *)state == 3) return *value = box(4), RT_OK;
    rt_context_yield(cx);
    return RT_PENDING;
}

static void spawns_and_joins(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {yield_then_add, free, free};
    rt_task *tasks[ROUNDS][3];
    for (int i = 0; i < ROUNDS; i++) {
        OK(rt_spawn_fn(runtime, add_one, box(3), &tasks[i][0]));
        OK(rt_spawn_blocking_fn(runtime, add_one, box(3), &tasks[i][1]));
        OK(rt_spawn(runtime, &vtable, box(0), &tasks[i][2]));
        OK(rt_spawn(runtime, &vtable, box(0), NULL));
    }
    for (int i = 0; i < ROUNDS; i++)
        for (int kind = 0; kind < 3; kind++) EQUAL(unbox(number(finish(tasks[i][kind]))), 4);
}

typedef struct sleeper {
    rt_sender *wakers;
    int *gift, polls;
} sleeper;

static rt_status await_gift(void *state, rt_context *cx, void **value) {
    sleeper *self = state;
    if (self->polls++) return *value = add_one(self->gift), RT_OK;
    OK(rt_try_send(self->wakers, rt_context_waker(cx)));
    return RT_PENDING;
}

static void wakers(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {await_gift, NULL, NULL};
    for (int i = 0; i < ROUNDS; i++) {
        sleeper state = {0};
        rt_receiver *receiver;
        rt_task *task;
        rt_op *op;
        OK(rt_oneshot_new(NULL, &state.wakers, &receiver));
        OK(rt_spawn(runtime, &vtable, &state, &task));
        OK(rt_recv(receiver, &op));
        rt_waker *waker = settle(op).value;
        state.gift = box(i);
        rt_waker_wake(waker);
        EQUAL(unbox(number(finish(task))), i + 1);
        rt_waker_free(waker);
        rt_sender_free(state.wakers);
        rt_receiver_free(receiver);
    }
}

static void *send_boxes(void *sender) {
    for (int i = 0; i < ROUNDS; i++) {
        rt_op *op;
        OK(rt_send(sender, box(1), &op));
        OK(settle(op).status);
    }
    rt_sender_free(sender);
    return NULL;
}

static void add_message(void *sum, const rt_result *result) { *(int *)sum += unbox(result->value); }

/* The messages are taken in turn by a wait, a callback and a queue. The last is left to be dropped. */
static void channels_callbacks_and_queues(rt_runtime *runtime) {
    rt_sender *sender;
    rt_receiver *receiver;
    rt_cq *cq;
    int sum = 0;
    OK(rt_channel_new(2, free, &sender, &receiver));
    OK(rt_cq_new(&cq));
    for (int i = 0; i < WRITERS; i++)
        OK(rt_spawn_blocking_fn(runtime, send_boxes, rt_sender_clone(sender), NULL));
    for (int i = 1; i < WRITERS * ROUNDS; i++) {
        rt_completion done;
        rt_task *task;
        rt_op *op;
        OK(rt_recv(receiver, &op));
        if (i % 3 == 0) {
            sum += unbox(settle(op).value);
        } else if (i % 3 == 1) {
            OK(rt_op_then(op, runtime, add_message, &sum, &task));
            finish(task);
        } else {
            OK(rt_cq_post(cq, op, NULL));
            OK(rt_cq_next(cq, RT_FOREVER, &done));
            sum += unbox(done.result.value);
            rt_op_free(op);
        }
    }
    EQUAL(sum, WRITERS * ROUNDS - 1);
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
    rt_cq_free(cq);
    rt_sender_free(sender);
    rt_receiver_free(receiver);
}

typedef struct account {
    rt_token *opened;
    rt_mutex *mutex;
    rt_semaphore *finished;
    int step, balance;
} account;

static void *pay_in(void *arg) {
    account *self = arg;
    rt_op *op;
    OK(rt_token_cancelled(self->opened, &op));
    OK(settle(op).status);
    for (int i = 0; i < ROUNDS; i++) {
        OK(rt_mutex_lock(self->mutex, &op));
        OK(settle(op).status);
        self->balance += self->step;
        OK(rt_mutex_unlock(self->mutex));
    }
    OK(rt_semaphore_release(self->finished, 1));
    return NULL;
}

static void tokens_and_locks_with_no_runtime(void) {
    account shared = {0};
    pthread_t threads[WRITERS];
    rt_op *op;
    OK(rt_token_new(NULL, &shared.opened));
    OK(rt_mutex_new(&shared.mutex));
    OK(rt_semaphore_new(0, &shared.finished));
    for (int i = 0; i < WRITERS; i++) threads[i] = start_thread(pay_in, &shared);
    shared.step = 2;
    rt_token_cancel(shared.opened);
    OK(rt_semaphore_acquire(shared.finished, WRITERS, &op));
    OK(settle(op).status);
    EQUAL(shared.balance, 2 * WRITERS * ROUNDS);
    for (int i = 0; i < WRITERS; i++) join_thread(threads[i]);
    rt_token_free(shared.opened);
    rt_mutex_free(shared.mutex);
    rt_semaphore_free(shared.finished);
}

static void note_size(void *size, const rt_result *result) { *(size_t *)size = result->size; }

/* A worker fills the buffer, and this thread reads and frees it. */
static void sockets_and_their_buffers(rt_runtime *runtime) {
    rt_listener *listener;
    OK(rt_listen(runtime, "127.0.0.1", 0, &listener));
    for (int i = 0; i < ROUNDS / 10; i++) {
        int *sent = box(i), *got = box(-1);
        size_t size = 0;
        rt_tcp *client, *server;
        rt_task *reader;
        rt_op *op;
        connect_pair(runtime, listener, &client, &server);
        OK(rt_tcp_read(server, got, sizeof *got, &op));
        OK(rt_op_then(op, runtime, note_size, &size, &reader));
        rt_tcp_free(server);
        OK(rt_tcp_write_all(client, sent, sizeof *sent, &op));
        OK(settle(op).status);
        finish(reader);
        EQUAL(size, sizeof *got);
        EQUAL(unbox(got), unbox(sent));
        rt_tcp_free(client);
    }
    rt_listener_free(listener);
}

int main(void) {
    RUN_BOTH(spawns_and_joins);
    RUN_BOTH(wakers);
    RUN_BOTH(channels_callbacks_and_queues);
    RUN(tokens_and_locks_with_no_runtime());
    RUN_BOTH(sockets_and_their_buffers);
    return 0;
}
