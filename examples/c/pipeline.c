/* Three stages joined by small channels. The slow last one sets the pace of all three.
 *
 *     main thread  ->  task  ->  blocking job
 */
#define _POSIX_C_SOURCE 200809L
#include <rt.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ITEMS 200
#define CAPACITY 4

typedef struct stage {
    rt_receiver *in;
    rt_sender *out;
    rt_op *op; /* A send if there is an item, and otherwise a receive. */
    long *item;
} stage;

/* Written by the last stage, and read by the first. */
static long consumed;

static void require(rt_status status) {
    if (status == RT_OK) return;
    fprintf(stderr, "pipeline: %s\n", rt_status_message(status));
    exit(1);
}

static rt_status square_poll(void *state, rt_context *cx, void **value) {
    stage *self = state;
    (void)value;
    for (;;) {
        if (!self->op)
            require(self->item ? rt_send(self->out, self->item, &self->op)
                               : rt_recv(self->in, &self->op));
        rt_result result;
        rt_status status = rt_op_poll(self->op, cx, &result);
        if (status != RT_OK) return status == RT_E_CLOSED ? RT_OK : status;
        rt_op_free(self->op);
        self->op = NULL;
        self->item = result.value;
        if (self->item) *self->item *= *self->item;
    }
}

/* Freeing its ends tells both neighbours that this stage is over. An unsent item is still ours. */
static void square_drop(void *state) {
    stage *self = state;
    rt_op_free(self->op);
    free(self->item);
    rt_receiver_free(self->in);
    rt_sender_free(self->out);
}

/* A blocking job may wait for ops, and may block in any other way. */
static void *add_slowly(void *in) {
    const struct timespec pause = {0, 100 * 1000};
    intptr_t sum = 0;
    for (;;) {
        rt_op *op;
        rt_result result;
        require(rt_recv(in, &op));
        rt_op_wait(op, RT_FOREVER, &result);
        rt_op_free(op);
        if (result.status != RT_OK) break;
        nanosleep(&pause, NULL);
        sum += *(long *)result.value;
        free(result.value);
        __atomic_add_fetch(&consumed, 1, __ATOMIC_RELAXED);
    }
    rt_receiver_free(in);
    return (void *)sum;
}

int main(void) {
    static const rt_task_vtable vtable = {square_poll, square_drop, NULL};
    static stage square;
    rt_runtime *runtime;
    rt_sender *numbers;
    rt_receiver *squares;
    rt_task *adder;
    require(rt_runtime_new(NULL, &runtime));
    require(rt_channel_new(CAPACITY, free, &numbers, &square.in));
    require(rt_channel_new(CAPACITY, free, &square.out, &squares));
    require(rt_spawn(runtime, &vtable, &square, NULL));
    require(rt_spawn_blocking_fn(runtime, add_slowly, squares, &adder));

    long most_ahead = 0;
    for (long n = 1; n <= ITEMS; n++) {
        long *item = malloc(sizeof *item);
        rt_op *op;
        if (!item) abort();
        *item = n;
        require(rt_send(numbers, item, &op));
        require(rt_op_wait(op, RT_FOREVER, NULL));
        rt_op_free(op);
        long ahead = n - __atomic_load_n(&consumed, __ATOMIC_RELAXED);
        if (ahead > most_ahead) most_ahead = ahead;
    }
    rt_sender_free(numbers);

    void *sum;
    require(rt_join(adder, RT_FOREVER, &sum));
    rt_task_free(adder);
    rt_runtime_free(runtime);
    printf("the squares of 1 to %d add up to %ld\n", ITEMS, (long)(intptr_t)sum);
    printf("at most %ld items were in flight\n", most_ahead);

    /* Each channel is full, and each later stage holds one. */
    int bounded = most_ahead <= 2 * CAPACITY + 2;
    return bounded && (intptr_t)sum == ITEMS * (ITEMS + 1) * (2 * ITEMS + 1) / 6 ? 0 : 1;
}
