/* Long lines and deep chains, on a small stack. An argument sets their size, such as 1000000. */
#include "check.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

static intptr_t size = 20000;

/* Only glibc says how much memory is in use. */
#ifdef __GLIBC__
static size_t bytes_in_use(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }
#define CHECK_GROWTH(before, most) CHECK(bytes_in_use() <= (before) + (most))
#else
#define bytes_in_use() 0
#define CHECK_GROWTH(before, most) (void)(before)
#endif

/* Puts `size` ops in line, cancels every other one from the middle outwards, and checks that `serve`
 * ends the rest in order. */
static void serve_a_line(rt_status (*wait)(void *, rt_op **), void (*serve)(void *), void *subject) {
    rt_completion done;
    rt_cq *cq;
    OK(rt_cq_new(&cq));
    size_t before = bytes_in_use();
    rt_op **ops = malloc((size_t)size * sizeof *ops);
    for (intptr_t i = 0; i < size; i++) {
        OK(wait(subject, &ops[i]));
        OK(rt_cq_post(cq, ops[i], number(i)));
    }
    EQUAL(rt_cq_next(cq, 0, &done), RT_E_TIMEOUT);
    CHECK_GROWTH(before, 600 * (size_t)size);
    for (intptr_t i = 0; i < size; i++) {
        intptr_t at = i % 2 ? size / 2 - 1 - i / 2 : size / 2 + i / 2;
        if (at % 2 == 0) rt_op_free(ops[at]);
    }
    for (intptr_t i = 1; i < size; i += 2) {
        serve(subject);
        OK(rt_cq_next(cq, 0, &done));
        OK(done.result.status);
        EQUAL(done.tag, i);
        rt_op_free(done.op);
    }
    EQUAL(rt_cq_next(cq, 0, &done), RT_E_TIMEOUT);
    free(ops);
    CHECK_GROWTH(before, 3 << 20);
    rt_cq_free(cq);
}

static rt_sender *sender;
static rt_receiver *receiver;

static rt_status lock(void *mutex, rt_op **op) { return rt_mutex_lock(mutex, op); }
static void unlock(void *mutex) { OK(rt_mutex_unlock(mutex)); }
static rt_status receive(void *unused, rt_op **op) { return (void)unused, rt_recv(receiver, op); }
static void send_one(void *message) { OK(rt_try_send(sender, message)); }
static rt_status send_op(void *message, rt_op **op) { return rt_send(sender, message, op); }
static void take_one(void *unused) { (void)unused, OK(rt_try_recv(receiver, NULL)); }

static void long_lines_keep_their_order_and_give_their_memory_back(void) {
    rt_mutex *mutex;
    OK(rt_mutex_new(&mutex));
    OK(rt_mutex_try_lock(mutex));
    serve_a_line(lock, unlock, mutex);
    rt_mutex_free(mutex);

    OK(rt_channel_new(1, NULL, &sender, &receiver));
    serve_a_line(receive, send_one, NULL);
    send_one(NULL);
    serve_a_line(send_op, take_one, NULL);
    rt_sender_free(sender);
    rt_receiver_free(receiver);
}

static int links_dropped;

static rt_status give_state(void *state, rt_context *cx, void **value) {
    return (void)cx, *value = state, RT_OK;
}

static void drop_link(void *task) { bump(&links_dropped), rt_task_free(task); }

static void a_chain_of_values_is_dropped_in_flat_stack(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {give_state, NULL, drop_link};
    rt_task *last = NULL;
    for (intptr_t i = 0; i <= size; i++) OK(rt_spawn(runtime, &vtable, last, &last));
    run_inside(runtime, identity, NULL);
    rt_task_free(last);
    EQUAL(links_dropped, size);
}

static rt_status join_previous(void *task, rt_context *cx, void **value) {
    return rt_join_poll(task, cx, value);
}

static void free_previous(void *task) { rt_task_free(task); }

static void a_chain_of_joins_ends_in_flat_stack(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {join_previous, free_previous, NULL};
    probe state = {0};
    rt_task *last = spawn_waiting(runtime, &state);
    for (intptr_t i = 0; i < size; i++) OK(rt_spawn(runtime, &vtable, last, &last));
    run_inside(runtime, identity, NULL);
    open_probe(&state);
    EQUAL(finish(last), &state);
}

static void a_set_of_many_gives_each_index_once(rt_runtime *runtime) {
    rt_set *set;
    rt_task *task;
    rt_op *op;
    OK(rt_set_new(&set));
    for (intptr_t i = 0; i < size; i++) {
        OK(rt_spawn_fn(runtime, identity, number(i), &task));
        OK(rt_set_add(set, task));
    }
    for (intptr_t i = 0; i < size; i++) {
        OK(rt_set_join_next(set, &op));
        rt_result result = settle(op);
        CHECK(result.status == RT_OK && result.value == number((intptr_t)result.size));
    }
    EQUAL(rt_set_size(set), 0);
    rt_set_free(set);
}

static void *run_all(void *unused) {
    RUN(long_lines_keep_their_order_and_give_their_memory_back());
    RUN_CURRENT(a_chain_of_values_is_dropped_in_flat_stack);
    RUN_BOTH(a_chain_of_joins_ends_in_flat_stack);
    RUN_BOTH(a_set_of_many_gives_each_index_once);
    return unused;
}

int main(int count, char **arguments) {
    pthread_attr_t small;
    pthread_t thread;
    if (count > 1) size = atol(arguments[1]) / 2 * 2;
    CHECK(size > 0 && pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 256 << 10) == 0);
    EQUAL(pthread_create(&thread, &small, run_all, NULL), 0);
    return (int)join_thread(thread);
}
