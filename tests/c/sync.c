/* Channels, locks and tokens. Most of these need no runtime. */
#include "check.h"

typedef struct channel {
    rt_sender *sender;
    rt_receiver *receiver;
} channel;

/* A message is a counter of its own drops. */
static void count_drop(void *message) { bump(message); }

static channel new_channel(size_t capacity, rt_drop_fn drop) {
    channel ends;
    OK(rt_channel_new(capacity, drop, &ends.sender, &ends.receiver));
    return ends;
}

static void free_channel(channel ends) {
    rt_sender_free(ends.sender);
    rt_receiver_free(ends.receiver);
}

/* Polls an op once, so that it has its place in line. */
static void start_waiting(rt_op *op) { EQUAL(rt_op_wait(op, 0, NULL), RT_E_TIMEOUT); }

static rt_result receive(rt_receiver *receiver) {
    rt_op *op;
    OK(rt_recv(receiver, &op));
    return settle(op);
}

static void a_channel_holds_exactly_its_capacity_in_order(void) {
    channel ends = new_channel(2, NULL);
    rt_op *third;
    EQUAL(rt_try_recv(ends.receiver, NULL), RT_E_WOULD_BLOCK);
    OK(rt_try_send(ends.sender, NULL));
    OK(rt_try_send(ends.sender, number(1)));
    EQUAL(rt_try_send(ends.sender, number(2)), RT_E_WOULD_BLOCK);
    OK(rt_send(ends.sender, number(2), &third));
    start_waiting(third);
    rt_sender_free(ends.sender);
    for (int i = 0; i < 3; i++) {
        rt_result result = receive(ends.receiver);
        CHECK(result.status == RT_OK && result.value == number(i));
        if (i == 1) OK(settle(third).status);
    }
    EQUAL(receive(ends.receiver).status, RT_E_CLOSED);
    EQUAL(rt_try_recv(ends.receiver, NULL), RT_E_CLOSED);
    rt_receiver_free(ends.receiver);
}

static void an_unbounded_channel_is_never_full_and_zero_is_refused(void) {
    channel ends = new_channel(RT_UNBOUNDED, NULL);
    for (int i = 0; i < 10000; i++) OK(rt_try_send(ends.sender, number(i)));
    free_channel(ends);
    EQUAL(rt_channel_new(0, NULL, &ends.sender, &ends.receiver), RT_E_INVALID);
    CHECK(!ends.sender && !ends.receiver);
    EQUAL(rt_channel_new(1, NULL, &ends.sender, NULL), RT_E_INVALID);
}

static void only_messages_that_were_sent_and_not_taken_are_dropped(void) {
    channel ends = new_channel(2, count_drop);
    int unwanted = 0, left = 0, unsent = 0;
    rt_op *freed, *refused;
    OK(rt_try_send(ends.sender, &unwanted));
    OK(rt_try_send(ends.sender, &left));
    EQUAL(rt_try_send(ends.sender, &unsent), RT_E_WOULD_BLOCK);
    OK(rt_send(ends.sender, &unsent, &freed));
    OK(rt_send(ends.sender, &unsent, &refused));
    start_waiting(freed);
    start_waiting(refused);
    OK(rt_try_recv(ends.receiver, NULL));
    rt_op_free(freed);
    rt_receiver_free(ends.receiver);
    EQUAL(settle(refused).status, RT_E_CLOSED);
    EQUAL(rt_try_send(ends.sender, &unsent), RT_E_CLOSED);
    CHECK(unwanted == 1 && left == 1 && unsent == 0);
    rt_sender_free(ends.sender);
}

static void a_freed_receive_passes_its_message_on(void) {
    channel ends = new_channel(1, NULL);
    rt_op *first, *second;
    OK(rt_recv(ends.receiver, &first));
    OK(rt_recv(ends.receiver, &second));
    start_waiting(first);
    start_waiting(second);
    OK(rt_try_send(ends.sender, number(9)));
    start_waiting(second);
    rt_op_free(first);
    EQUAL(settle(second).value, 9);
    free_channel(ends);
}

static void *sum_messages(void *receiver) {
    intptr_t sum = 0;
    rt_result result;
    while ((result = receive(receiver)).status == RT_OK) sum += (intptr_t)result.value;
    EQUAL(result.status, RT_E_CLOSED);
    rt_receiver_free(receiver);
    return number(sum);
}

static void *send_messages(void *sender) {
    for (int i = 1; i <= 1000; i++) {
        rt_op *op;
        OK(rt_send(sender, number(i), &op));
        OK(settle(op).status);
    }
    rt_sender_free(sender);
    return NULL;
}

static void many_senders_and_receivers_share_a_channel(void) {
    channel ends = new_channel(4, NULL);
    pthread_t threads[6];
    intptr_t sum = 0;
    for (int i = 0; i < 3; i++) {
        threads[i] = start_thread(send_messages, rt_sender_clone(ends.sender));
        threads[3 + i] = start_thread(sum_messages, rt_receiver_clone(ends.receiver));
    }
    free_channel(ends);
    for (int i = 0; i < 6; i++) sum += join_thread(threads[i]);
    EQUAL(sum, 3 * 500500);
}

static void a_close_wakes_receivers_and_discards_nothing(void) {
    for (int once = 0; once < 2; once++) {
        channel ends;
        rt_completion completion;
        rt_cq *cq;
        rt_op *op;
        OK(once ? rt_oneshot_new(NULL, &ends.sender, &ends.receiver)
                : rt_channel_new(1, NULL, &ends.sender, &ends.receiver));
        OK(rt_cq_new(&cq));
        OK(rt_recv(ends.receiver, &op));
        OK(rt_cq_post(cq, op, NULL));
        EQUAL(rt_cq_next(cq, 0, &completion), RT_E_TIMEOUT);
        rt_receiver_close(ends.receiver);
        OK(rt_cq_next(cq, 0, &completion));
        EQUAL(completion.result.status, RT_E_CLOSED);
        EQUAL(rt_try_send(ends.sender, NULL), RT_E_CLOSED);
        rt_op_free(op);
        rt_cq_free(cq);
        free_channel(ends);
    }
    channel ends = new_channel(1, NULL);
    OK(rt_try_send(ends.sender, number(4)));
    rt_receiver_close(ends.receiver);
    EQUAL(receive(ends.receiver).value, 4);
    EQUAL(receive(ends.receiver).status, RT_E_CLOSED);
    free_channel(ends);
}

static void a_oneshot_carries_one_message(void) {
    int taken = 0, left = 0;
    channel ends;
    rt_op *op;
    OK(rt_oneshot_new(count_drop, &ends.sender, &ends.receiver));
    EQUAL(rt_try_recv(ends.receiver, NULL), RT_E_WOULD_BLOCK);
    OK(rt_send(ends.sender, &taken, &op));
    OK(settle(op).status);
    EQUAL(rt_try_send(ends.sender, &taken), RT_E_CLOSED);
    EQUAL(receive(ends.receiver).value, &taken);
    EQUAL(receive(ends.receiver).status, RT_E_CLOSED);
    EQUAL(rt_try_recv(ends.receiver, NULL), RT_E_CLOSED);
    free_channel(ends);

    OK(rt_oneshot_new(count_drop, &ends.sender, &ends.receiver));
    OK(rt_try_send(ends.sender, &left));
    free_channel(ends);
    CHECK(taken == 0 && left == 1);

    OK(rt_oneshot_new(NULL, &ends.sender, &ends.receiver));
    rt_sender_free(ends.sender);
    EQUAL(receive(ends.receiver).status, RT_E_CLOSED);
    rt_receiver_free(ends.receiver);
}

static int guarded_total;

static void *add_under_lock(void *mutex) {
    for (int i = 0; i < 500; i++) {
        rt_op *op;
        OK(rt_mutex_lock(mutex, &op));
        OK(settle(op).status);
        int before = guarded_total;
        sched_yield();
        guarded_total = before + 1;
        OK(rt_mutex_unlock(mutex));
    }
    rt_mutex_free(mutex);
    return NULL;
}

static void a_mutex_admits_one_holder(void) {
    pthread_t threads[2];
    rt_mutex *mutex;
    OK(rt_mutex_new(&mutex));
    EQUAL(rt_mutex_unlock(mutex), RT_E_INVALID);
    OK(rt_mutex_try_lock(mutex));
    EQUAL(rt_mutex_try_lock(mutex), RT_E_WOULD_BLOCK);
    for (int i = 0; i < 2; i++) threads[i] = start_thread(add_under_lock, rt_mutex_clone(mutex));
    OK(rt_mutex_unlock(mutex));
    rt_mutex_free(mutex);
    for (int i = 0; i < 2; i++) join_thread(threads[i]);
    EQUAL(guarded_total, 1000);
}

static void a_freed_op_passes_the_lock_on(void) {
    rt_op *first, *second;
    rt_mutex *mutex;
    OK(rt_mutex_new(&mutex));
    OK(rt_mutex_try_lock(mutex));
    OK(rt_mutex_lock(mutex, &first));
    OK(rt_mutex_lock(mutex, &second));
    start_waiting(first);
    start_waiting(second);
    OK(rt_mutex_unlock(mutex));
    start_waiting(second);
    rt_op_free(first);
    OK(settle(second).status);
    OK(rt_mutex_unlock(mutex));
    rt_mutex_free(mutex);
}

static void a_semaphore_loses_no_permit(void) {
    rt_semaphore *semaphore;
    rt_op *op;
    OK(rt_semaphore_new(3, &semaphore));
    OK(rt_semaphore_try_acquire(semaphore, 2));
    EQUAL(rt_semaphore_try_acquire(semaphore, 2), RT_E_WOULD_BLOCK);
    OK(rt_semaphore_acquire(semaphore, 3, &op));
    start_waiting(op);
    OK(rt_semaphore_release(semaphore, 2));
    rt_op_free(op);
    EQUAL(rt_semaphore_available(semaphore), 3);

    OK(rt_semaphore_acquire(semaphore, 3, &op));
    OK(settle(op).status);
    EQUAL(rt_semaphore_available(semaphore), 0);
    OK(rt_semaphore_acquire(semaphore, 1, &op));
    start_waiting(op);
    rt_semaphore_close(semaphore);
    EQUAL(rt_semaphore_try_acquire(semaphore, 1), RT_E_CLOSED);
    rt_semaphore_free(rt_semaphore_clone(semaphore));
    rt_semaphore_free(semaphore);
    EQUAL(settle(op).status, RT_E_CLOSED);
}

static void too_many_permits_are_refused(void) {
    rt_semaphore *semaphore;
    EQUAL(rt_semaphore_new(SIZE_MAX / 8 + 1, &semaphore), RT_E_INVALID);
    OK(rt_semaphore_new(SIZE_MAX / 8, &semaphore));
    EQUAL(rt_semaphore_release(semaphore, 1), RT_E_INVALID);
    rt_semaphore_free(semaphore);
}

static void *cancel(void *token) {
    rt_token_cancel(token);
    return NULL;
}

static void cancellation_goes_down_the_tree_only(rt_runtime *runtime) {
    rt_token *root, *child, *grandchild, *sibling;
    rt_task *task;
    rt_op *op;
    OK(rt_token_new(NULL, &root));
    OK(rt_token_new(root, &child));
    OK(rt_token_new(root, &sibling));
    OK(rt_token_new(child, &grandchild));
    rt_token_free(child);
    rt_token_cancel(sibling);
    CHECK(rt_token_is_cancelled(sibling) && !rt_token_is_cancelled(root));
    OK(rt_token_cancelled(grandchild, &op));
    rt_token_free(grandchild);
    start_waiting(op);
    OK(rt_spawn_fn(runtime, cancel, root, &task));
    OK(settle(op).status);
    finish(task);
    rt_token_free(rt_token_clone(root));
    rt_token_free(root);
    rt_token_free(sibling);
}

int main(void) {
    RUN(a_channel_holds_exactly_its_capacity_in_order());
    RUN(an_unbounded_channel_is_never_full_and_zero_is_refused());
    RUN(only_messages_that_were_sent_and_not_taken_are_dropped());
    RUN(a_freed_receive_passes_its_message_on());
    RUN(many_senders_and_receivers_share_a_channel());
    RUN(a_close_wakes_receivers_and_discards_nothing());
    RUN(a_oneshot_carries_one_message());
    RUN(a_mutex_admits_one_holder());
    RUN(a_freed_op_passes_the_lock_on());
    RUN(a_semaphore_loses_no_permit());
    RUN(too_many_permits_are_refused());
    RUN_BOTH(cancellation_goes_down_the_tree_only);
    return 0;
}
