/* Timers that reset and repeat. */
#include "io.h"

static rt_timer *new_timer(rt_runtime *runtime, int64_t delay, int64_t period) {
    rt_timer *timer;
    OK(rt_timer_new(runtime, &timer));
    OK(rt_timer_set(timer, delay, period));
    return timer;
}

static void note_the_time(void *when, const rt_result *result) {
    CHECK(result->status == RT_OK && result->size == 1);
    *(int64_t *)when = rt_now();
}

static void a_tick_moves_either_way_under_an_op_that_waits(rt_runtime *runtime) {
    rt_timer *timer = new_timer(runtime, RT_FOREVER, 0);
    rt_task *task;
    int64_t when;
    OK(rt_op_then(OP(rt_timer_tick, timer), runtime, note_the_time, &when, &task));
    EQUAL(rt_join(task, 2 * MS, NULL), RT_E_TIMEOUT);
    OK(rt_timer_set(timer, MS, 0));
    finish(task);

    /* On a loaded machine the first setting may have come already, and no op is then left waiting. */
    rt_op *op = NULL;
    for (int64_t delay = MS; !op; delay *= 2) {
        OK(rt_timer_set(timer, delay, 0));
        op = OP(rt_timer_tick, timer);
        if (rt_op_wait(op, 0, NULL) == RT_OK) rt_op_free(op), op = NULL;
    }
    int64_t start = rt_now();
    OK(rt_timer_set(timer, 20 * MS, 0));
    CHECK(settle(op).size == 1 && rt_now() - start >= 20 * MS);
    rt_op_free(waiting(OP(rt_timer_tick, timer)));
    rt_timer_free(timer);
}

static void a_period_counts_the_ticks_that_were_missed(rt_runtime *runtime) {
    int64_t earliest = rt_now();
    rt_timer *timer = new_timer(runtime, MS, MS);
    int64_t latest = rt_now(), ticks = 0;
    usleep(5000);
    for (int i = 0; i < 5; i++) {
        int64_t before = rt_now();
        ticks += (int64_t)DO(rt_timer_tick, timer).size;
        CHECK(ticks > i && ticks >= (before - latest) / MS && ticks <= (rt_now() - earliest) / MS);
    }
    usleep(2000);
    OK(rt_timer_set(timer, RT_FOREVER, MS));
    rt_op *op = OP(rt_timer_tick, timer);
    EQUAL(rt_op_wait(op, 3 * MS, NULL), RT_E_TIMEOUT);
    CHECK(refused(rt_timer_set(timer, 0, -2), "negative"));
    OK(rt_timer_set(timer, 0, INT64_MAX));
    rt_timer_free(timer);
    EQUAL(settle(op).size, 1);
}

static void a_shutdown_ends_the_ops_of_a_stopped_timer(rt_runtime *runtime) {
    rt_timer *timer = new_timer(runtime, RT_FOREVER, 0), *late;
    rt_op *op = waiting(OP(rt_timer_tick, timer));
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
    EQUAL(settle(op).status, RT_E_SHUTDOWN);
    OK(rt_timer_set(timer, 0, 0));
    EQUAL(DO(rt_timer_tick, timer).status, RT_E_SHUTDOWN);
    EQUAL(rt_timer_new(runtime, &late), RT_E_SHUTDOWN);
    rt_timer_free(timer);
}

int main(void) {
    RUN_BOTH(a_tick_moves_either_way_under_an_op_that_waits);
    RUN_BOTH(a_period_counts_the_ticks_that_were_missed);
    RUN_BOTH(a_shutdown_ends_the_ops_of_a_stopped_timer);
    return 0;
}
