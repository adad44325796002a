/* A pool of workers that share one queue of jobs, and stop when a token is cancelled. */
#include <rt.h>
#include <stdio.h>
#include <stdlib.h>

#define WORKERS 4
#define JOBS 12
#define MS INT64_C(1000000)

typedef struct job {
    int number;
    int64_t duration;
} job;

typedef struct worker {
    rt_receiver *jobs;
    rt_sender *reports;
    rt_op *stop;  /* Ends when the token is cancelled. */
    rt_op *step;  /* Receives a job, or works on `current`. */
    job *current;
    intptr_t finished;
} worker;

static void require(rt_status status) {
    if (status == RT_OK) return;
    fprintf(stderr, "worker_pool: %s\n", rt_status_message(status));
    exit(1);
}

static void *allocate(size_t size) {
    void *memory = calloc(1, size);
    if (!memory) abort();
    return memory;
}

/* Waiting for either of two ops is polling both. */
static rt_status worker_poll(void *state, rt_context *cx, void **value) {
    worker *self = state;
    while (rt_op_poll(self->stop, cx, NULL) == RT_PENDING) {
        if (!self->step)
            require(self->current
                        ? rt_sleep(rt_runtime_current(), self->current->duration, &self->step)
                        : rt_recv(self->jobs, &self->step));
        rt_result result;
        rt_status status = rt_op_poll(self->step, cx, &result);
        if (status == RT_E_CLOSED) break;
        if (status != RT_OK) return status;
        rt_op_free(self->step);
        self->step = NULL;
        if (self->current) {
            require(rt_try_send(self->reports, self->current));
            self->finished++;
        }
        self->current = result.value;
    }
    *value = (void *)self->finished;
    return RT_OK;
}

/* Runs however the worker ends. Freeing an op cancels it. */
static void worker_drop(void *state) {
    worker *self = state;
    if (self->current) printf("job %d was abandoned\n", self->current->number);
    rt_op_free(self->stop);
    rt_op_free(self->step);
    rt_receiver_free(self->jobs);
    rt_sender_free(self->reports);
    free(self->current);
    free(self);
}

static rt_result wait_for(rt_op *op) {
    rt_result result;
    rt_op_wait(op, RT_FOREVER, &result);
    rt_op_free(op);
    return result;
}

int main(void) {
    static const rt_task_vtable vtable = {worker_poll, worker_drop, NULL};
    rt_runtime *runtime;
    rt_sender *submit, *report;
    rt_receiver *jobs, *reports;
    rt_token *stop;
    rt_set *pool;
    rt_op *op;
    require(rt_runtime_new(NULL, &runtime));
    require(rt_channel_new(JOBS, free, &submit, &jobs));
    require(rt_channel_new(RT_UNBOUNDED, free, &report, &reports));
    require(rt_token_new(NULL, &stop));
    require(rt_set_new(&pool));

    for (int i = 0; i < WORKERS; i++) {
        worker *state = allocate(sizeof *state);
        rt_task *task;
        state->jobs = rt_receiver_clone(jobs);
        state->reports = rt_sender_clone(report);
        require(rt_token_cancelled(stop, &state->stop));
        require(rt_spawn(runtime, &vtable, state, &task));
        require(rt_set_add(pool, task));
    }

    /* The first two jobs would never end. */
    for (int i = 0; i < JOBS; i++) {
        job *next = allocate(sizeof *next);
        next->number = i;
        next->duration = i < 2 ? RT_FOREVER : 2 * MS;
        require(rt_try_send(submit, next));
    }
    for (int i = 2; i < JOBS; i++) {
        require(rt_recv(reports, &op));
        rt_result result = wait_for(op);
        require(result.status);
        printf("job %d is done\n", ((job *)result.value)->number);
        free(result.value);
    }

    puts("cancelling");
    rt_token_cancel(stop);
    intptr_t finished = 0;
    while (rt_set_size(pool) > 0) {
        require(rt_set_join_next(pool, &op));
        rt_result result = wait_for(op);
        require(result.status);
        printf("worker %zu stopped after %d jobs\n", result.size, (int)(intptr_t)result.value);
        finished += (intptr_t)result.value;
    }

    rt_set_free(pool);
    rt_token_free(stop);
    rt_sender_free(submit);
    rt_sender_free(report);
    rt_receiver_free(jobs);
    rt_receiver_free(reports);
    rt_runtime_free(runtime);
    return finished == JOBS - 2 ? 0 : 1;
}
