/* A watch that borrows its descriptor, as a library that opens and closes its own needs. */
#include "io.h"

enum { EITHER = RT_WATCH_READ | RT_WATCH_WRITE };

static rt_watch *borrow_pair(rt_runtime *runtime, int ends[2]) {
    rt_watch *watch;
    EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    set_on_both(ends, F_SETFL, O_NONBLOCK);
    OK(rt_watch_borrow(runtime, ends[0], &watch));
    return watch;
}

static void a_free_lets_go_at_once_though_an_op_is_left(rt_runtime *runtime) {
    int ends[2], again[2];
    char byte;
    rt_watch *second, *watch = borrow_pair(runtime, ends);
    CHECK(rt_watch_borrow(runtime, ends[0], &second) == RT_E_IO && errno == EEXIST);
    rt_op *left = waiting(OP(rt_watch_ready, watch, RT_WATCH_READ));
    rt_watch_free(watch);
    EQUAL(close(ends[0]), 0);
    EQUAL(read(ends[1], &byte, 1), 0);

    watch = borrow_pair(runtime, again);
    EQUAL(again[0], ends[0]);
    rt_op *op = waiting(OP(rt_watch_ready, watch, RT_WATCH_READ));
    EQUAL(settle(left).status, RT_E_CLOSED);
    EQUAL(write(again[1], "x", 1), 1);
    EQUAL(settle(op).size, RT_WATCH_READ);
    rt_watch_free(watch);
    close(ends[1]), close(again[0]), close(again[1]);
    CHECK(rt_watch_borrow(runtime, -1, &second) == RT_E_IO && errno == EBADF);
}

static void it_tells_which_events_hold_and_unread_data_counts(rt_runtime *runtime) {
    int ends[2];
    char bytes[2];
    rt_watch *watch = borrow_pair(runtime, ends);
    rt_op *op;
    EQUAL(DO(rt_watch_ready, watch, EITHER).size, RT_WATCH_WRITE);
    EQUAL(write(ends[1], "ab", 2), 2);
    EQUAL(DO(rt_watch_ready, watch, RT_WATCH_READ).size, RT_WATCH_READ);
    EQUAL(read(ends[0], bytes, 1), 1);
    EQUAL(DO(rt_watch_ready, watch, EITHER).size, EITHER);
    EQUAL(read(ends[0], bytes, 1), 1);
    rt_op_free(waiting(OP(rt_watch_ready, watch, RT_WATCH_READ)));
    CHECK(refused(rt_watch_ready(watch, RT_WATCH_DRAINED, &op), "RT_WATCH_READ"));
    CHECK(refused(rt_watch_ready(watch, 8 | EITHER, &op), "RT_WATCH_READ"));
    rt_watch_free(watch);
    close(ends[0]), close(ends[1]);
}

static void a_drained_wait_misses_no_later_event(rt_runtime *runtime) {
    enum { DRAINED = RT_WATCH_READ | RT_WATCH_DRAINED };
    int ends[2];
    char bytes[4];
    rt_watch *watch = borrow_pair(runtime, ends);
    for (int round = 0; round < 100; round++) {
        EQUAL(write(ends[1], "a", 1), 1);
        /* In every other round the poller has its chance to report that before the op begins. */
        if (round % 2) OK(DO(rt_sleep, runtime, MS / 10).status);
        OK(DO(rt_watch_ready, watch, DRAINED).status);
        EQUAL(read(ends[0], bytes, sizeof bytes), 1);
    }
    rt_op_free(waiting(OP(rt_watch_ready, watch, DRAINED)));

    /* The end comes with the last byte, and a short read does not use it up. */
    CHECK(write(ends[1], "z", 1) == 1 && close(ends[1]) == 0);
    for (int left = 1; left >= 0; left--) {
        OK(DO(rt_watch_ready, watch, DRAINED).status);
        EQUAL(read(ends[0], bytes, sizeof bytes), left);
    }
    rt_watch_free(watch);
    close(ends[0]);
}

int main(void) {
    RUN_BOTH(a_free_lets_go_at_once_though_an_op_is_left);
    RUN_BOTH(it_tells_which_events_hold_and_unread_data_counts);
    RUN_BOTH(a_drained_wait_misses_no_later_event);
    return 0;
}
