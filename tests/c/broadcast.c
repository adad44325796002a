/* Channels on which every subscriber gets a copy. */
#include "io.h"

static int made, dropped;

static void *copy(void *text) { return bump(&made), strdup(text); }
static void drop(void *text) { bump(&dropped), free(text); }

static rt_subscriber *subscribe(rt_publisher *publisher) {
    rt_subscriber *subscriber;
    OK(rt_subscribe(publisher, &subscriber));
    return subscriber;
}

static void expect(rt_op *op, const char *text, size_t missed) {
    rt_result result = settle(op);
    CHECK(result.status == RT_OK && !strcmp(result.value, text) && result.size == missed);
    drop(result.value);
}

static void each_subscriber_gets_a_copy_and_learns_what_it_missed(void) {
    rt_publisher *publisher;
    OK(rt_broadcast_new(2, copy, drop, &publisher));
    OK(rt_publish(publisher, copy("unheard")));
    EQUAL(dropped, made);
    rt_subscriber *quick = subscribe(publisher), *slow = subscribe(publisher);
    char texts[][2] = {"a", "b", "c", "d"};
    for (int i = 0; i < 4; i++) {
        rt_op *cancelled = waiting(OP(rt_subscriber_recv, quick));
        rt_op *op = waiting(OP(rt_subscriber_recv, quick));
        OK(rt_publish(publisher, copy(texts[i])));
        rt_op_free(cancelled);
        expect(op, texts[i], 0);
    }
    rt_publisher_free(rt_publisher_clone(publisher));
    rt_op *op = waiting(OP(rt_subscriber_recv, quick));
    rt_publisher_free(publisher);
    EQUAL(settle(op).status, RT_E_CLOSED);
    expect(OP(rt_subscriber_recv, slow), "c", 2);
    rt_subscriber_free(quick), rt_subscriber_free(slow);
    EQUAL(dropped, made);
}

static void a_watch_channel_gives_only_the_latest(void) {
    rt_publisher *publisher;
    void *current;
    OK(rt_latest_new(copy("first"), copy, drop, &publisher));
    rt_subscriber *subscriber = subscribe(publisher);
    expect(OP(rt_subscriber_recv, subscriber), "first", 0);
    rt_op *op = waiting(OP(rt_subscriber_recv, subscriber));
    OK(rt_publish(publisher, copy("second")));
    OK(rt_publish(publisher, copy("third")));
    expect(op, "third", 0);
    CHECK(rt_latest_get(publisher, &current) == RT_OK && !strcmp(current, "third"));
    drop(current);
    OK(rt_publish(publisher, NULL));
    rt_publisher_free(publisher);
    rt_result last = DO(rt_subscriber_recv, subscriber);
    CHECK(last.status == RT_OK && !last.value);
    EQUAL(DO(rt_subscriber_recv, subscriber).status, RT_E_CLOSED);
    rt_subscriber_free(subscriber);
    EQUAL(dropped, made);
}

enum { COUNT = 1000 };

static void *follow(void *subscriber) {
    intptr_t next = 1;
    for (rt_result it; (it = DO(rt_subscriber_recv, subscriber)).status == RT_OK; next++)
        EQUAL(it.value, next += (intptr_t)it.size);
    rt_subscriber_free(subscriber);
    return number(next - 1);
}

static void plain_numbers_reach_other_threads_in_order(void) {
    rt_publisher *publisher, *bad;
    pthread_t threads[3];
    OK(rt_broadcast_new(16, NULL, NULL, &publisher));
    for (int i = 0; i < 3; i++) threads[i] = start_thread(follow, subscribe(publisher));
    for (int i = 1; i <= COUNT; i++) OK(rt_publish(publisher, number(i)));
    CHECK(refused(rt_latest_get(publisher, NULL), "rt_latest_new"));
    rt_publisher_free(publisher);
    for (int i = 0; i < 3; i++) EQUAL(join_thread(threads[i]), COUNT);
    CHECK(refused(rt_broadcast_new(0, NULL, NULL, &bad), "capacity"));
    CHECK(refused(rt_latest_new(NULL, NULL, drop, &bad), "copy function"));
    OK(rt_broadcast_new(RT_UNBOUNDED, NULL, NULL, &publisher));
    rt_publisher_free(publisher);
}

int main(void) {
    RUN(each_subscriber_gets_a_copy_and_learns_what_it_missed());
    RUN(a_watch_channel_gives_only_the_latest());
    RUN(plain_numbers_reach_other_threads_in_order());
    return 0;
}
