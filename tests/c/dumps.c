/* What a dump says of tasks that nobody has named. Every build of the tests has debug info. */
#include "fibers.h"

#include <stdarg.h>

static char *dump;

/* Whether one line of the dump has `count` words, in this order. */
static int says(int count, ...) {
    for (const char *line = dump; *line; line = strchr(line, '\n') + 1) {
        const char *at = line, *end = strchr(line, '\n');
        va_list words;
        va_start(words, count);
        for (int i = 0; i < count && at; i++) at = strstr(at, va_arg(words, const char *));
        va_end(words);
        if (at && at < end) return 1;
    }
    return 0;
}

/* Takes dumps until `condition` holds of one. */
#define DUMP_UNTIL(runtime, condition)                                                             \
    for (int tries = 0; tries == 0 || !(condition); tries++) {                                     \
        if (tries == 100) fputs(dump, stderr);                                                     \
        CHECK(tries < 100);                                                                        \
        rt_text_free(dump);                                                                        \
        settle_for(runtime, tries * MS);                                                           \
        OK(rt_runtime_dump(runtime, &dump));                                                       \
    }

static void settle_for(rt_runtime *runtime, int64_t duration) {
    rt_op *op;
    OK(rt_sleep(runtime, duration + MS, &op));
    settle(op);
}

static const char *here(int line) {
    static char text[4][40];
    static int next;
    snprintf(text[++next % 4], sizeof text[0], "tests/c/dumps.c:%d", line);
    return text[next % 4];
}

static void ignore(void *arg, const rt_result *result) { (void)arg, (void)result; }

static void tasks_and_jobs_go_by_their_functions_and_are_not_polled(rt_runtime *runtime) {
    probe states[2] = {{0}, {0}};
    blocker gate = {0};
    rt_task *tasks[] = {spawn_waiting(runtime, &states[0]), spawn_waiting(runtime, &states[1])}, *job;
    rt_op *op;
    OK(rt_spawn_blocking_fn(runtime, block, &gate, &job));
    OK(rt_sleep(runtime, LONG, &op));
    OK(rt_op_then(op, runtime, ignore, NULL, NULL));
    await_count(&gate.entered, 1);
    DUMP_UNTIL(runtime, says(3, " 2 ", "probe_poll (tests/c/check.h:", "waiting: other") &&
                            says(2, "ignore (tests/c/dumps.c:", "waiting: timer"));
    CHECK(says(2, "block (tests/c/check.h:", "blocking job") && !strstr(dump, ".rs"));
    bump(&gate.released);
    finish(job);
    for (int i = 0; i < 2; i++) {
        EQUAL(peek(&states[i].polls), 1);
        open_probe(&states[i]);
        finish(tasks[i]);
    }
}

static int inner_line, outer_line;

static __attribute__((noinline)) void read_request(void) {
    __atomic_store_n(&inner_line, __LINE__ + 1, __ATOMIC_SEQ_CST);
    EQUAL(rt_sleep_wait(LONG), RT_E_CANCELLED);
}

static void *serve_client(void *arg) {
    __atomic_store_n(&outer_line, __LINE__ + 1, __ATOMIC_SEQ_CST);
    read_request();
    return arg;
}

static int shows_the_clients_stack(void) {
    return says(3, " 3 ", "serve_client", "waiting: timer") &&
           says(2, "read_request at ", here(peek(&inner_line))) &&
           says(2, "serve_client at ", here(peek(&outer_line)));
}

static void *dump_from_a_fiber(void *runtime) {
    DUMP_UNTIL(runtime, shows_the_clients_stack());
    return NULL;
}

static void fibers_show_their_stacks(rt_runtime *runtime) {
    rt_spawn_options small = spawn_options(NULL, 64 << 10);
    rt_task *clients[3], *dumper;
    for (int i = 0; i < 3; i++) clients[i] = spawn_fiber(runtime, serve_client, NULL);
    DUMP_UNTIL(runtime, shows_the_clients_stack());
    CHECK(!strstr(dump, "::") && !strstr(dump, "trampoline"));
    OK(rt_spawn_fiber(runtime, &small, dump_from_a_fiber, runtime, &dumper));
    finish(dumper);
    for (int i = 0; i < 3; i++) rt_abort(clients[i]), expect_cancelled(clients[i]);
}

static void *profile_from_a_fiber(void *runtime) {
    rt_profile *profile;
    char *text;
    OK(rt_profile_start(runtime, &profile));
    run_inside(runtime, identity, NULL);
    OK(rt_profile_stop(profile, &text));
    CHECK(strstr(text, "\nidentity (tests/c/check.h:"));
    rt_text_free(text);
    rt_profile_free(profile);
    return NULL;
}

static void symbols_are_read_on_the_smallest_stack(rt_runtime *runtime) {
    rt_spawn_options small = spawn_options(NULL, 1);
    rt_task *task;
    OK(rt_spawn_fiber(runtime, &small, profile_from_a_fiber, runtime, &task));
    finish(task);
}

/* It holds `first`, and once both parties do, waits for `second`. */
typedef struct party {
    rt_mutex *first, *second;
    int *holding, holds;
    rt_op *op;
} party;

static int lock_line;

static void *transfer(void *arg) {
    party *self = arg;
    OK(rt_mutex_lock_wait(self->first, LONG));
    for (bump(self->holding); peek(self->holding) < 2;) OK(rt_yield());
    __atomic_store_n(&lock_line, __LINE__ + 1, __ATOMIC_SEQ_CST);
    if (rt_mutex_lock_wait(self->second, RT_FOREVER) == RT_OK) OK(rt_mutex_unlock(self->second));
    OK(rt_mutex_unlock(self->first));
    return NULL;
}

static rt_status poll_transfer(void *state, rt_context *cx, void **value) {
    party *self = state;
    (void)value;
    if (!self->holds++) OK(rt_mutex_try_lock(self->first)), bump(self->holding);
    if (peek(self->holding) < 2) return rt_context_yield(cx), RT_PENDING;
    if (!self->op) OK(rt_mutex_lock(self->second, &self->op));
    return rt_op_poll(self->op, cx, NULL);
}

static void drop_transfer(void *state) { rt_op_free(((party *)state)->op); }

static void a_deadlock_is_stated_and_contention_is_not(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {poll_transfer, drop_transfer, NULL};
    for (int is_deadlock = 0; is_deadlock < 2; is_deadlock++) {
        rt_mutex *locks[3];
        rt_task *fiber, *task;
        int holding = 0;
        for (int i = 0; i < 3; i++) OK(rt_mutex_new(&locks[i]));
        OK(rt_mutex_try_lock(locks[2]));
        party parties[] = {{locks[0], locks[is_deadlock ? 1 : 2], &holding, 0, NULL},
                           {locks[1], locks[0], &holding, 0, NULL}};
        fiber = spawn_fiber(runtime, transfer, &parties[0]);
        OK(rt_spawn(runtime, &vtable, &parties[1], &task));
        DUMP_UNTIL(runtime, says(3, "lock, for", "held by task", here(peek(&lock_line))) &&
                                (is_deadlock ? says(1, "deadlock") : says(1, "held by another thread")));
        EQUAL(says(3, "waits at ", here(peek(&lock_line)), "for a lock"), is_deadlock);
        EQUAL(says(1, "deadlock"), is_deadlock);
        rt_abort(task), expect_cancelled(task);
        rt_abort(fiber), expect_cancelled(fiber);
        for (int i = 0; i < 3; i++) rt_mutex_free(locks[i]);
    }
}

static pthread_mutex_t legacy = PTHREAD_MUTEX_INITIALIZER;

static void *hold_the_worker(void *entered) {
    bump(entered);
    pthread_mutex_lock(&legacy);
    pthread_mutex_unlock(&legacy);
    return entered;
}

static void a_stuck_poll_shows_its_threads_stack(rt_runtime *runtime) {
    int entered = 0;
    rt_task *task;
    pthread_mutex_lock(&legacy);
    OK(rt_spawn_fn(runtime, hold_the_worker, &entered, &task));
    await_count(&entered, 1);
    DUMP_UNTIL(runtime, says(1, "hold_the_worker at tests/c/dumps.c:"));
    pthread_mutex_unlock(&legacy);
    finish(task);
}

int main(void) {
    RUN_BOTH(tasks_and_jobs_go_by_their_functions_and_are_not_polled);
    RUN_BOTH(fibers_show_their_stacks);
    RUN_BOTH(symbols_are_read_on_the_smallest_stack);
    RUN_BOTH(a_deadlock_is_stated_and_contention_is_not);
    /* ThreadSanitizer holds a signal back until the thread has the mutex that it waits for. */
    if (!getenv("TSAN_OPTIONS")) RUN_MULTI(a_stuck_poll_shows_its_threads_stack);
    rt_text_free(dump);
    return 0;
}
