/* Ops are served in the order in which they were handed over, and each that a task polls gets its turn. */
#include "check.h"

enum { OPS = 8 };
enum { SENDS, RECEIVES, LOCKS, PERMITS, JOINS, WRITES, KINDS };

typedef struct scene {
    int kind, ended;
    rt_runtime *runtime;
    rt_sender *sender;
    rt_receiver *receiver;
    rt_mutex *mutex;
    rt_semaphore *semaphore;
    rt_set *set;
    rt_tcp *client, *server;
    /* By op, how many were served before it. */
    int ranks[OPS];
} scene;

static scene the;

static void set_up(rt_runtime *runtime, int kind) {
    rt_listener *listener;
    the = (scene){.kind = kind, .runtime = runtime};
    OK(rt_channel_new(OPS, NULL, &the.sender, &the.receiver));
    OK(rt_mutex_new(&the.mutex));
    OK(rt_semaphore_new(1, &the.semaphore));
    OK(rt_set_new(&the.set));
    OK(rt_listen(runtime, "127.0.0.1", 0, &listener));
    connect_pair(runtime, listener, &the.client, &the.server);
    rt_listener_free(listener);
    for (int i = 0; i < OPS; i++) {
        rt_task *task;
        if (kind == RECEIVES) OK(rt_try_send(the.sender, number(i)));
        OK(rt_spawn_fn(runtime, identity, number(i), &task));
        while (!rt_task_is_finished(task)) run_inside(runtime, identity, NULL);
        OK(rt_set_add(the.set, task));
    }
}

static void tear_down(void) {
    rt_sender_free(the.sender);
    rt_receiver_free(the.receiver);
    rt_mutex_free(the.mutex);
    rt_semaphore_free(the.semaphore);
    rt_set_free(the.set);
    rt_tcp_free(the.client);
    rt_tcp_free(the.server);
}

static rt_op *make(int index) {
    static const char bytes[OPS] = {0, 1, 2, 3, 4, 5, 6, 7};
    rt_op *op = NULL;
    if (the.kind == SENDS) OK(rt_send(the.sender, number(index), &op));
    if (the.kind == RECEIVES) OK(rt_recv(the.receiver, &op));
    if (the.kind == LOCKS) OK(rt_mutex_lock(the.mutex, &op));
    if (the.kind == PERMITS) OK(rt_semaphore_acquire(the.semaphore, 1, &op));
    if (the.kind == JOINS) OK(rt_set_join_next(the.set, &op));
    if (the.kind == WRITES) OK(rt_tcp_write_all(the.client, &bytes[index], 1, &op));
    return op;
}

static void note(void *index, const rt_result *result) {
    int ended = peek(&the.ended), gives_rank = the.kind == RECEIVES || the.kind == JOINS;
    OK(result->status);
    the.ranks[(intptr_t)index] = gives_rank ? (int)(intptr_t)result->value : ended;
    bump(&the.ended);
    if (the.kind == LOCKS) OK(rt_mutex_unlock(the.mutex));
    if (the.kind == PERMITS) OK(rt_semaphore_release(the.semaphore, 1));
}

static void check_the_order(void) {
    for (int i = 0; i < OPS; i++) {
        rt_op *op;
        char byte;
        if (the.kind == SENDS) {
            OK(rt_recv(the.receiver, &op));
            EQUAL(settle(op).value, i);
        } else if (the.kind == WRITES) {
            OK(rt_tcp_read(the.server, &byte, 1, &op));
            EQUAL(settle(op).size, 1);
            EQUAL(byte, i);
        } else {
            EQUAL(the.ranks[i], i);
        }
    }
}

static void *hand_over(void *tasks) {
    for (int i = 0; i < OPS; i++) OK(rt_op_then(make(i), the.runtime, note, number(i), (rt_task **)tasks + i));
    return NULL;
}

static void callbacks_keep_their_order(rt_runtime *runtime) {
    for (int kind = 0; kind < KINDS; kind++) {
        rt_task *tasks[OPS];
        set_up(runtime, kind);
        run_inside(runtime, hand_over, tasks);
        for (int i = 0; i < OPS; i++) finish(tasks[i]);
        check_the_order();
        tear_down();
    }
}

/* Each op has a queue of its own, and the last is looked at first. */
static void posted_ops_keep_their_order(rt_runtime *runtime) {
    for (int kind = 0; kind < KINDS; kind++) {
        rt_cq *queues[OPS];
        set_up(runtime, kind);
        for (int i = 0; i < OPS; i++) {
            OK(rt_cq_new(&queues[i]));
            OK(rt_cq_post(queues[i], make(i), number(i)));
        }
        for (int i = OPS - 1; the.ended < OPS; i = (i + OPS - 1) % OPS) {
            rt_completion done;
            if (rt_cq_next(queues[i], 1, &done) != RT_OK) continue;
            note(done.tag, &done.result);
            rt_op_free(done.op);
        }
        check_the_order();
        for (int i = 0; i < OPS; i++) rt_cq_free(queues[i]);
        tear_down();
    }
}

static void a_wait_comes_after_a_posted_op_which_takes_nothing_if_it_is_freed(rt_runtime *runtime) {
    for (int kind = 0; kind < KINDS; kind++) {
        rt_cq *cq;
        set_up(runtime, kind);
        OK(rt_cq_new(&cq));
        rt_op *posted = make(OPS - 1), *waiting = make(0);
        OK(rt_cq_post(cq, posted, NULL));
        EQUAL(rt_op_wait(waiting, MS, NULL), RT_E_TIMEOUT);
        rt_op_free(posted);
        for (int i = 0; i < OPS; i++) {
            rt_result result = settle(i ? make(i) : waiting);
            note(number(i), &result);
        }
        check_the_order();
        rt_cq_free(cq);
        tear_down();
    }
}

static rt_status poll_and_leave(void *ops, rt_context *cx, void **value) {
    for (rt_op **op = ops; *op; op++) EQUAL(rt_op_poll(*op, cx, NULL), RT_PENDING);
    return *value = NULL, RT_OK;
}

/* Two sends get room at once, and the later is looked at first. */
static void a_send_keeps_its_place_however_it_was_first_polled(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {poll_and_leave, NULL, NULL};
    enum { FIRST_POLLED, BOTH_POLLED, FIRST_TIMED_OUT, BOTH_TIMED_OUT, CASES };
    for (int way = 0; way < 2 * CASES; way++) {
        int start = way % CASES, is_posted = way >= CASES;
        rt_completion done;
        rt_task *task;
        rt_cq *cq;
        set_up(runtime, SENDS);
        OK(rt_cq_new(&cq));
        for (int i = 0; i < OPS; i++) OK(rt_try_send(the.sender, NULL));
        rt_op *first = make(0), *second = make(1);
        rt_op *polled[] = {first, start == BOTH_POLLED ? second : NULL, NULL};
        if (start <= BOTH_POLLED) OK(rt_spawn(runtime, &vtable, polled, &task)), finish(task);
        if (start >= FIRST_TIMED_OUT) EQUAL(rt_op_wait(first, 1, NULL), RT_E_TIMEOUT);
        if (start == BOTH_TIMED_OUT) EQUAL(rt_op_wait(second, 1, NULL), RT_E_TIMEOUT);
        if (is_posted) OK(rt_cq_post(cq, first, NULL));
        for (int i = 0; i < OPS; i++) OK(rt_try_recv(the.receiver, NULL));
        EQUAL(rt_op_wait(second, 0, NULL), RT_E_TIMEOUT);
        if (is_posted || start != FIRST_POLLED) EQUAL(rt_send_wait(the.sender, NULL, 0), RT_E_TIMEOUT);
        OK(is_posted ? rt_cq_next(cq, 0, &done) : rt_op_wait(first, 0, NULL));
        OK(settle(second).status);
        rt_op_free(first);
        rt_cq_free(cq);
        tear_down();
    }
}

/* Spends each poll's whole budget on a semaphore, and only then polls what it waits for. */
typedef struct glutton {
    rt_semaphore *semaphore;
    rt_op *busy[2], *op;
    rt_task *task;
} glutton;

static rt_status gorge(void *state, rt_context *cx, void **value) {
    glutton *self = state;
    /* The poll must end though it goes round until neither op gets anywhere. */
    for (int went_on = 1; went_on;) {
        went_on = 0;
        for (int i = 0; i < 2; i++) {
            if (!self->busy[i]) OK(rt_semaphore_acquire(self->semaphore, 0, &self->busy[i]));
            if (rt_op_poll(self->busy[i], cx, NULL) == RT_PENDING) continue;
            rt_op_free(self->busy[i]);
            self->busy[i] = NULL;
            OK(rt_spawn_fn(rt_runtime_current(), identity, NULL, NULL));
            went_on = 1;
        }
    }
    return self->op ? rt_op_poll(self->op, cx, NULL) : rt_join_poll(self->task, cx, value);
}

static void poll_after_gorging(rt_runtime *runtime, rt_op *op, rt_task *joined, rt_status status) {
    static const rt_task_vtable vtable = {gorge, NULL, NULL};
    glutton state = {.op = op, .task = joined};
    rt_task *task;
    OK(rt_semaphore_new(0, &state.semaphore));
    OK(rt_spawn(runtime, &vtable, &state, &task));
    EQUAL(rt_join(task, RT_FOREVER, NULL), status);
    rt_task_free(task);
    rt_task_free(joined);
    rt_op_free(op);
    for (int i = 0; i < 2; i++) rt_op_free(state.busy[i]);
    rt_semaphore_free(state.semaphore);
}

static void a_spent_budget_starves_no_op(rt_runtime *runtime) {
    rt_task *task;
    rt_op *op;
    OK(rt_sleep(runtime, 2 * MS, &op));
    poll_after_gorging(runtime, op, NULL, RT_OK);
    OK(rt_sleep(runtime, RT_FOREVER, &op));
    OK(rt_op_expire_after(op, runtime, 2 * MS));
    poll_after_gorging(runtime, op, NULL, RT_E_FAILED);
    OK(rt_spawn_fn(runtime, identity, NULL, &task));
    poll_after_gorging(runtime, NULL, task, RT_OK);
    for (int kind = 0; kind < KINDS; kind++) {
        set_up(runtime, kind);
        poll_after_gorging(runtime, make(0), NULL, RT_OK);
        tear_down();
    }
}

int main(void) {
    RUN_BOTH(callbacks_keep_their_order);
    RUN_BOTH(posted_ops_keep_their_order);
    RUN_BOTH(a_wait_comes_after_a_posted_op_which_takes_nothing_if_it_is_freed);
    RUN_BOTH(a_send_keeps_its_place_however_it_was_first_polled);
    RUN_BOTH(a_spent_budget_starves_no_op);
    return 0;
}
