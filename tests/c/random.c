/* Usage: random [FIRST-SEED [COUNT]]
 *
 * Random programs. Fibers, jobs and threads make requests of shared channels, locks, streams and timers,
 * and wait for each in a random way, or give it up. Meanwhile they abort, close and shut down.
 *
 * Every request can end without a timeout, so a lost wake-up is a hang. A seed fixes the set-up and each
 * actor's dice, but not how the threads interleave. */
#include "io.h"

#include <poll.h>

enum { MAX_REQUESTS = 4096, ACTORS = 8, STEPS = 24, PERMITS = 3, COLOURS = 16, PERIOD = 200000 };
enum { SEND, RECEIVE, LOCK, ACQUIRE, WRITE, WRITE_ALL, READ, SLEEP, TICK, CONNECT, ACCEPT, JOIN, KINDS };

typedef struct request {
    int kind, which, priority, has_deadline, is_in_line;
    /* A send that is in line before its actor's next request must arrive before that. */
    int actor, is_ordered;
    uint64_t dice;
    rt_op *op;
    char *buffer;
    size_t size;
    int64_t due;
    /* How often it ended; how often its message or value was made, and was taken or dropped. */
    int ended, made, consumed;
    int tasks, states_dropped;
} request;

/* Each write is all of one colour. A cancelled one has written an unknown part. */
typedef struct pipeline {
    rt_stream *reader, *writer;
    int spare_reader, is_ended, is_cut;
    int written[COLOURS], perhaps_written[COLOURS], read[COLOURS];
} pipeline;

static struct world {
    rt_runtime *runtime;
    int is_current_thread, is_stormy, is_shut;
    /* Only its consumer receives from the first channel, and so can check the order. */
    rt_sender *senders[2];
    rt_receiver *receivers[2];
    int is_closed[2], last_received[MAX_REQUESTS];
    pipeline pipelines[2];
    rt_mutex *mutex;
    rt_semaphore *semaphore, *ended;
    int is_locked, permits_held, ticks, consumers;
    rt_timer *timer;
    rt_listener *listener;
    scratch socket;
    int is_deaf;
    rt_cq *queue;
    int count;
    request requests[MAX_REQUESTS];
} the;

static int add(int *counter, int amount) { return __atomic_add_fetch(counter, amount, __ATOMIC_RELAXED); }

static int roll(uint64_t *dice, int sides) {
    *dice = *dice * 6364136223846793005u + 1442695040888963407u;
    return (int)((*dice >> 33) % (uint64_t)sides);
}

static int64_t roll_timeout(uint64_t *dice) {
    static const int64_t timeouts[] = {0, 1, MS / 10, RT_FOREVER, RT_FOREVER};
    return timeouts[roll(dice, 5)];
}

/* The accounts */

static void consume(void *message) { bump(&((request *)message)->consumed); }

static void count_bytes(pipeline *line, const char *bytes, size_t size) {
    int counts[COLOURS] = {0};
    for (size_t i = 0; i < size; i++) counts[(int)bytes[i]]++;
    for (int i = 0; i < COLOURS; i++) add(&line->read[i], counts[i]);
}

static int is_possible(request *it, rt_result result) {
    int is_write = it->kind == WRITE || it->kind == WRITE_ALL;
    int is_ended = peek(&the.pipelines[it->which].is_ended);
    if (it->kind == CONNECT && (failed_with(result, ECONNREFUSED) || failed_with(result, ECONNRESET)))
        return peek(&the.is_deaf);
    if (it->kind == ACCEPT && result.status == RT_E_CLOSED) return peek(&the.is_deaf);
    switch (result.status) {
    case RT_OK:
    case RT_E_CANCELLED: return 1;
    case RT_E_EXPIRED: return it->has_deadline;
    case RT_E_SHUTDOWN: return peek(&the.is_shut);
    case RT_E_CLOSED:
        return it->kind <= RECEIVE ? peek(&the.is_closed[it->which]) : (is_write || it->kind == READ) && is_ended;
    case RT_E_IO:
        return is_write ? is_ended && result.os_error == EPIPE : it->kind == READ && result.os_error == EMSGSIZE;
    default: return 0;
    }
}

static void conclude(void *arg, const rt_result *result) {
    request *it = arg;
    pipeline *line = &the.pipelines[it->which];
    if (!is_possible(it, *result)) {
        fprintf(stderr, "request of kind %d: status %d, errno %d\n", it->kind, result->status, result->os_error);
        _exit(1);
    }
    if (it->kind == WRITE || it->kind == WRITE_ALL) {
        add(&line->written[(int)it->buffer[0]], (int)result->size);
        if (it->kind == WRITE_ALL && result->status == RT_OK) EQUAL(result->size, it->size);
        if (it->kind == WRITE_ALL && result->status != RT_OK && !result->size)
            add(&line->perhaps_written[(int)it->buffer[0]], (int)it->size);
    }
    if (result->value && (it->kind == CONNECT || it->kind == ACCEPT)) rt_stream_free(result->value);
    else if (result->value) consume(result->value);
    if (result->status == RT_OK) switch (it->kind) {
        case SEND: bump(&it->made); break;
        case READ: count_bytes(line, it->buffer, result->size); break;
        case SLEEP: CHECK(rt_now() >= it->due); break;
        case TICK: CHECK(result->size && add(&the.ticks, (int)result->size)); break;
        case LOCK:
            EQUAL(the.is_locked++, 0);
            if (!roll(&it->dice, 2)) rt_yield();
            EQUAL(--the.is_locked, 0);
            OK(rt_mutex_unlock(the.mutex));
            break;
        case ACQUIRE:
            CHECK(add(&the.permits_held, (int)it->size) <= PERMITS);
            if (!roll(&it->dice, 2)) rt_yield();
            add(&the.permits_held, -(int)it->size);
            OK(rt_semaphore_release(the.semaphore, (uint32_t)it->size));
        }
    free(it->buffer);
    it->op = NULL;
    EQUAL(bump(&it->ended), 1);
    OK(rt_semaphore_release(the.ended, 1));
}

static void end_with(request *it, rt_result result) {
    rt_op_free(it->op);
    conclude(it, &result);
}

static void give_up(request *it, rt_status status) { end_with(it, (rt_result){.status = status}); }

/* Making requests */

static request *new_request(request *actor, int kind) {
    int index = bump(&the.count) - 1;
    CHECK(index < MAX_REQUESTS);
    request *it = &the.requests[index];
    it->kind = kind;
    it->actor = (int)(actor - the.requests);
    it->is_ordered = 1;
    it->dice = (uint64_t)roll(&actor->dice, INT32_MAX);
    it->which = kind == RECEIVE || roll(&it->dice, 2);
    it->priority = 1 + roll(&it->dice, 3);
    it->size = 1 + (size_t)roll(&it->dice, kind == ACQUIRE ? PERMITS : kind == READ ? 64 : 6000);
    it->due = rt_now() + roll(&it->dice, MS / 2);
    if (kind >= WRITE && kind <= READ) it->buffer = memset(malloc(it->size), roll(&it->dice, COLOURS), it->size);
    return it;
}

static void *act(void *actor);

static void drop_state(void *it) { bump(&((request *)it)->states_dropped); }

static void *act_in_a_fiber(void *actor) { return drop_state(actor), act(actor); }

static rt_status make_value(void *state, rt_context *cx, void **value) {
    request *it = state;
    EQUAL(rt_current_priority(), it->priority);
    if (cx && it->size-- % 4) return rt_context_yield(cx), RT_PENDING;
    bump(&it->made);
    *value = it;
    return RT_OK;
}

static rt_spawn_options options_of(request *it) {
    return (rt_spawn_options){.size = sizeof(rt_spawn_options), .name = it->which ? "named" : NULL,
                              .priority = (uint32_t)it->priority, .drop_arg = drop_state};
}

/* A child has dice of its own, since its parent goes on with the request. */
static rt_status start_child(request *it) {
    static const rt_task_vtable vtable = {make_value, drop_state, consume};
    request *child = new_request(it, JOIN);
    rt_spawn_options options = options_of(child);
    int sort = roll(&it->dice, 3);
    rt_task *task;
    give_up(child, RT_OK);
    child->size %= 4;
    rt_status status = sort == 0   ? rt_spawn_fiber(the.runtime, &options, act_in_a_fiber, child, &task)
                       : sort == 1 ? rt_spawn_with(the.runtime, &options, &vtable, child, &task)
                                   : rt_spawn_blocking_with(the.runtime, &options, &vtable, child, &task);
    if (status != RT_OK) return status;
    bump(&child->tasks);
    OK(rt_join_op(task, &it->op));
    if (!roll(&it->dice, 3)) rt_yield(), rt_abort(task);
    rt_task_free(task);
    return RT_OK;
}

static rt_status make_op(request *it) {
    pipeline *line = &the.pipelines[it->which];
    switch (it->kind) {
    case SEND: return rt_send(the.senders[it->which], it, &it->op);
    case RECEIVE: return rt_recv(the.receivers[it->which], &it->op);
    case LOCK: return rt_mutex_lock(the.mutex, &it->op);
    case ACQUIRE: return rt_semaphore_acquire(the.semaphore, (uint32_t)it->size, &it->op);
    case WRITE: return rt_write(line->writer, it->buffer, it->size, &it->op);
    case WRITE_ALL: return rt_write_all(line->writer, it->buffer, it->size, &it->op);
    case SLEEP: return rt_sleep_until(the.runtime, it->due, &it->op);
    case TICK: return rt_timer_tick(the.timer, &it->op);
    case CONNECT: return rt_connect_unix(the.runtime, the.socket.path, &it->op);
    case ACCEPT: return rt_accept(the.listener, &it->op);
    case JOIN: return start_child(it);
    }
    if (it->size % 3 == 0) return rt_read_until(line->reader, it->buffer, it->size, "\1", 1, &it->op);
    return (it->size % 3 == 1 ? rt_read : rt_read_exact)(line->reader, it->buffer, it->size, &it->op);
}

/* Returns whether the request has an op. Otherwise it has ended. */
static int prepare(request *it) {
    rt_status status = make_op(it);
    /* Nobody owes these anything. */
    it->has_deadline = it->kind == RECEIVE || it->kind == READ || it->kind == ACCEPT || !roll(&it->dice, 6);
    if (status == RT_OK && it->has_deadline) status = rt_op_expire_after(it->op, the.runtime, roll(&it->dice, MS));
    if (status != RT_OK) give_up(it, status);
    return status == RT_OK;
}

/* The ways to wait */

static void call_back(request *it, int may_abort) {
    int aborts = may_abort && !roll(&it->dice, 4);
    rt_task *task;
    rt_status status = rt_op_then(it->op, the.runtime, conclude, it, &task);
    if (status != RT_OK) give_up(it, status);
    if (aborts) rt_abort(task);
    rt_task_free(task);
}

typedef struct poller {
    request *owner, *it;
} poller;

static rt_status poll_request(void *state, rt_context *cx, void **value) {
    poller *self = state;
    rt_result result;
    (void)value;
    if (rt_op_poll(self->it->op, cx, &result) != RT_PENDING) end_with(self->it, result);
    else if (roll(&self->it->dice, 3)) return RT_PENDING;
    else call_back(self->it, 1);
    self->it = NULL;
    return RT_OK;
}

static void drop_poller(void *state) {
    poller *self = state;
    if (self->it) give_up(self->it, RT_E_CANCELLED);
    drop_state(self->owner);
    free(self);
}

static void poll_in_a_task(request *it) {
    static const rt_task_vtable vtable = {poll_request, drop_poller, NULL};
    rt_spawn_options options = options_of(it);
    int aborts = !roll(&it->dice, 4);
    poller *state = malloc(sizeof *state);
    rt_task *task;
    *state = (poller){it, it};
    it->is_ordered = it->is_in_line;
    bump(&it->tasks);
    if (rt_spawn_with(the.runtime, &options, &vtable, state, &task) != RT_OK) drop_poller(state);
    if (aborts) rt_yield(), rt_abort(task);
    rt_task_free(task);
}

static void see_through(request *it) {
    rt_result result;
    switch (roll(&it->dice, it->is_in_line ? 7 : 6)) {
    case 0: call_back(it, 1); return;
    case 1: OK(rt_cq_post(the.queue, it->op, it)); return;
    case 2: poll_in_a_task(it); return;
    case 6: give_up(it, RT_E_CANCELLED); return;
    }
    it->is_in_line = 1;
    if (rt_op_wait(it->op, roll_timeout(&it->dice), &result) == RT_E_TIMEOUT) see_through(it);
    else end_with(it, result);
}

static void race(request *first, request *second) {
    request *both[2] = {first, second};
    rt_op *ops[2] = {first->op, second->op};
    rt_result result;
    size_t index;
    rt_op_wait_any(ops, 2, roll_timeout(&first->dice), &index, &result);
    first->is_in_line = second->is_in_line = 1;
    if (index == 2) give_up(both[index = 0], RT_E_CANCELLED);
    else end_with(both[index], result);
    if (result.status == RT_E_CANCELLED) give_up(both[!index], RT_E_CANCELLED);
    else see_through(both[!index]);
}

static void wait_with_no_op(request *it) {
    int64_t timeout = roll_timeout(&it->dice), brief = timeout == RT_FOREVER ? MS / 10 : timeout;
    pipeline *line = &the.pipelines[it->which];
    rt_result result = {.status = RT_E_CANCELLED};
    rt_status status = RT_E_TIMEOUT;
    switch (it->kind) {
    case SEND: status = rt_send_wait(the.senders[it->which], it, timeout); break;
    case RECEIVE: status = rt_recv_wait(the.receivers[it->which], brief, &result.value); break;
    case LOCK: status = rt_mutex_lock_wait(the.mutex, timeout); break;
    case ACQUIRE: status = rt_semaphore_acquire_wait(the.semaphore, (uint32_t)it->size, timeout); break;
    case WRITE: status = rt_write_wait(line->writer, it->buffer, it->size, timeout, &result.size); break;
    case READ: status = rt_read_wait(line->reader, it->buffer, it->size, brief, &result.size); break;
    case SLEEP: it->due = rt_now() + brief, status = rt_sleep_wait(brief); break;
    case TICK: OK(rt_timer_set(the.timer, PERIOD, PERIOD)); break;
    }
    if (status != RT_E_TIMEOUT) result.status = status;
    result.os_error = errno;
    conclude(it, &result);
}

/* The actors */

static void close_channel(int which) {
    bump(&the.is_closed[which]);
    rt_receiver_close(the.receivers[which]);
}

static void disturb(uint64_t *dice) {
    int which = roll(dice, 2), how = roll(dice, 6);
    pipeline *line = &the.pipelines[which];
    if (how == 0) close_channel(which);
    if (how == 1) bump(&line->is_ended), rt_stream_shutdown(line->writer);
    if (how == 2 || how == 3) bump(&line->is_ended), rt_stream_close(line->writer);
    if (how == 3) bump(&line->is_cut), rt_stream_close(line->reader);
    if (how == 4) bump(&the.is_deaf), rt_listener_close(the.listener);
    if (how == 5) bump(&the.is_shut), rt_runtime_shutdown(the.runtime, 0);
}

/* Takes as many steps as the actor's size. */
static void *act(void *arg) {
    request *actor = arg;
    pid_t thread = gettid();
    for (size_t step = 0; step < actor->size; step++) {
        int way = roll(&actor->dice, 8), kind = roll(&actor->dice, KINDS + 4);
        /* So that a fiber's budget runs out at every point. */
        for (int i = roll(&actor->dice, 4) ? 0 : 128; i > 0 && roll(&actor->dice, 256); i--)
            rt_semaphore_acquire_wait(the.ended, 0, 1);
        request *it = new_request(actor, kind < KINDS ? kind : SEND), *other;
        if (way < 2) wait_with_no_op(it);
        else if (!prepare(it)) continue;
        else if (way == 2 && prepare(other = new_request(actor, roll(&actor->dice, JOIN)))) race(it, other);
        else see_through(it);
        /* So that other workers take over what they can from this one. */
        if (!roll(&actor->dice, 400)) usleep(3000);
        if (the.is_stormy && !roll(&actor->dice, 40)) disturb(&actor->dice);
        /* Only the shutdown of a current-thread runtime may end a fiber elsewhere. */
        if (!the.is_current_thread || !peek(&the.is_shut)) EQUAL(gettid(), thread);
        if (actor->priority) EQUAL(rt_current_priority(), actor->priority);
    }
    return NULL;
}

static void *act_on_a_thread(void *actor) {
    act(actor);
    give_up(actor, RT_OK);
    if (the.is_stormy && !roll(&((request *)actor)->dice, 3)) {
        bump(&the.is_shut);
        OK(rt_runtime_shutdown(the.runtime, RT_FOREVER));
    }
    return NULL;
}

static void *receive_all(void *arg) {
    int which = (int)(intptr_t)arg;
    void *message;
    bump(&the.consumers);
    while (rt_recv_wait(the.receivers[which], RT_FOREVER, &message) == RT_OK) {
        request *it = message;
        int index = (int)(it - the.requests);
        if (which == 0 && it->is_ordered) {
            CHECK(the.last_received[it->actor] < index);
            the.last_received[it->actor] = index;
        }
        consume(it);
        /* So that the channel fills. */
        if (index % 4 == 0) rt_sleep_wait(1);
    }
    close_channel(which);
    return NULL;
}

static void *read_all(void *line) {
    char bytes[2000];
    size_t count;
    bump(&the.consumers);
    while (rt_read_wait(((pipeline *)line)->reader, bytes, sizeof bytes, RT_FOREVER, &count) == RT_OK && count)
        count_bytes(line, bytes, count);
    return NULL;
}

/* Until it is cancelled, or gets a completion with no tag. */
static void *take_completions(void *unused) {
    rt_completion done;
    while (rt_cq_next(the.queue, RT_FOREVER, &done) == RT_OK && done.tag) end_with(done.tag, done.result);
    return unused;
}

/* One program */

static void open_pipeline(pipeline *line, int sort) {
    int ends[2], small = 4096;
    if (sort == 0) {
        rt_listener *listener;
        OK(rt_listen(the.runtime, "127.0.0.1", 0, &listener));
        connect_pair(the.runtime, listener, &line->writer, &line->reader);
        rt_listener_free(listener);
    } else {
        EQUAL(sort == 1 ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
#ifdef F_SETPIPE_SZ
        if (sort == 1) CHECK(fcntl(ends[1], F_SETPIPE_SZ, small) > 0);
#endif
        if (sort == 2) EQUAL(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &small, sizeof small), 0);
        line->reader = adopt(the.runtime, ends[0]);
        line->writer = adopt(the.runtime, ends[1]);
    }
    OK(rt_stream_fd(line->reader, &ends[0]));
    line->spare_reader = dup(ends[0]);
}

/* After shutdown a stream gives only what it has fetched. The spare descriptor gives the rest. */
static void close_pipeline(pipeline *line) {
    char bytes[2000];
    rt_stream_free(line->writer);
    read_all(line);
    rt_stream_free(line->reader);
    EQUAL(fcntl(line->spare_reader, F_SETFL, 0), 0);
    for (ssize_t count; (count = read(line->spare_reader, bytes, sizeof bytes)) > 0;)
        count_bytes(line, bytes, (size_t)count);
    close(line->spare_reader);
    for (int i = 0; i < COLOURS; i++) {
        CHECK(line->read[i] <= line->written[i] + line->perhaps_written[i]);
        CHECK(line->read[i] >= line->written[i] || line->is_cut);
    }
}

/* Waits until every request so far has ended, as an event loop would if `fd` is not -1. */
static void await_requests(int *ended, int fd) {
    for (struct pollfd watched = {fd, POLLIN, 0}; *ended < peek(&the.count); ++*ended) {
        while (fd != -1 && !rt_semaphore_available(the.ended) && rt_runtime_tick(the.runtime) != RT_E_SHUTDOWN)
            poll(&watched, 1, 1);
        OK(rt_semaphore_acquire_wait(the.ended, 1, RT_FOREVER));
    }
}

static void run_program(uint64_t seed) {
    static const size_t capacities[] = {1, 2, 5, RT_UNBOUNDED};
    int64_t start = rt_now();
    int threads = 0, ended = 0, fd = -1;
    pthread_t thread[ACTORS];
    request *actors[ACTORS], *root = the.requests;
    rt_task *consumers[4];
    rt_op *stop;

    memset(&the, 0, sizeof the);
    uint64_t *dice = &root->dice;
    *dice = seed * 0x9e3779b97f4a7c15u;
    the.count = ended = root->ended = 1;
    the.is_current_thread = !roll(dice, 3);
    the.is_stormy = roll(dice, 2);
    rt_options options = options_for(the.is_current_thread ? RT_FLAVOR_CURRENT_THREAD : RT_FLAVOR_MULTI_THREAD);
    options.worker_threads = 1 + (uint32_t)roll(dice, 8);
    OK(rt_runtime_new(&options, &the.runtime));
    if (the.is_current_thread && roll(dice, 2)) OK(rt_runtime_fd(the.runtime, &fd));
    OK(rt_mutex_new(&the.mutex));
    OK(rt_semaphore_new(PERMITS, &the.semaphore));
    OK(rt_semaphore_new(0, &the.ended));
    OK(rt_timer_new(the.runtime, &the.timer));
    OK(rt_timer_set(the.timer, PERIOD, PERIOD));
    OK(rt_cq_new(&the.queue));
    the.socket = new_scratch();
    OK(rt_listen_unix(the.runtime, the.socket.path, 0, &the.listener));
    for (int i = 0; i < 2; i++) {
        OK(rt_channel_new(capacities[roll(dice, 4)], consume, &the.senders[i], &the.receivers[i]));
        open_pipeline(&the.pipelines[i], roll(dice, 3));
        OK(rt_spawn_fiber(the.runtime, NULL, receive_all, number(i), &consumers[i]));
        OK(rt_spawn_fiber(the.runtime, NULL, read_all, &the.pipelines[i], &consumers[2 + i]));
    }
    run_until(the.runtime, &the.consumers, 4);
    pthread_t completer = start_thread(take_completions, NULL);
    if (roll(dice, 2)) OK(rt_spawn_fiber(the.runtime, NULL, take_completions, NULL, NULL));

    for (int i = 0; i < ACTORS; i++) (actors[i] = new_request(root, JOIN))->size = STEPS;
    for (int i = 0; i < ACTORS; i++) {
        int sort = roll(dice, 6);
        rt_spawn_options named = options_of(actors[i]);
        rt_task *task;
        if (sort < 2) actors[i]->priority = 0;
        if (sort == 0) {
            thread[threads++] = start_thread(act_on_a_thread, actors[i]);
            continue;
        }
        rt_status status = sort == 1 ? rt_spawn_blocking_fn(the.runtime, act, actors[i], &task)
                                     : rt_spawn_fiber(the.runtime, &named, act_in_a_fiber, actors[i], &task);
        if (status == RT_OK && sort != 1) bump(&actors[i]->tasks);
        if (status == RT_OK) OK(rt_cq_post(the.queue, actors[i]->op = OP(rt_join_op, task), actors[i]));
        else give_up(actors[i], status);
        if (sort == 2) rt_sleep_wait(roll(dice, MS)), rt_abort(task);
        rt_task_free(task);
    }
    if (!the.is_stormy || roll(dice, 3)) {
        await_requests(&ended, fd);
        for (int i = 0; i < 2; i++) {
            close_channel(i);
            bump(&the.pipelines[i].is_ended);
            rt_stream_shutdown(the.pipelines[i].writer);
        }
        for (int i = 0; i < 4; i++) rt_join(consumers[i], RT_FOREVER, NULL);
    }
    bump(&the.is_shut);
    OK(rt_runtime_shutdown(the.runtime, RT_FOREVER));
    while (threads) join_thread(thread[--threads]);
    await_requests(&ended, -1);

    OK(rt_cq_post(the.queue, stop = OP(rt_semaphore_acquire, the.ended, 0), NULL));
    join_thread(completer);
    rt_op_free(stop);
    rt_runtime_free(the.runtime);
    for (int i = 0; i < 4; i++) rt_task_free(consumers[i]);
    for (int i = 0; i < 2; i++) {
        rt_sender_free(the.senders[i]);
        rt_receiver_free(the.receivers[i]);
        close_pipeline(&the.pipelines[i]);
    }
    for (request *it = root; it < root + the.count; it++) {
        EQUAL(it->ended, 1);
        EQUAL(it->consumed, it->made);
        EQUAL(it->states_dropped, it->tasks);
    }
    OK(rt_mutex_try_lock(the.mutex));
    EQUAL(rt_semaphore_available(the.semaphore), PERMITS);
    CHECK(the.ticks <= (rt_now() - start) / PERIOD);
    rt_mutex_free(the.mutex);
    rt_semaphore_free(the.semaphore);
    rt_semaphore_free(the.ended);
    rt_timer_free(the.timer);
    rt_cq_free(the.queue);
    rt_listener_free(the.listener);
    remove_scratch(&the.socket);
}

int main(int argc, char **argv) {
    uint64_t first = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    uint64_t count = argc > 2 ? strtoull(argv[2], NULL, 10) : argc > 1 ? 1 : 200;
    for (uint64_t seed = first; seed - first < count; seed++) {
        printf("seed %llu: ", (unsigned long long)seed);
        RUN(run_program(seed));
    }
    return 0;
}
