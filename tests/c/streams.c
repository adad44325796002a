/* What every kind of stream promises, on TCP, a Unix socket and a pipe. */
#include "io.h"

enum { LARGE = 12 << 20 };
static char large[LARGE], scrap[1 << 16];

typedef enum kind { TCP, UNIX_SOCKET, PIPE } kind;
#ifdef _WIN32
#define LAST_KIND TCP
#else
#define LAST_KIND PIPE
#endif
typedef void test(rt_runtime *runtime, rt_stream *writer, rt_stream *reader);

static void on_streams(test *run, kind which, uint32_t flavor) {
    rt_runtime *runtime = new_runtime(flavor);
    rt_stream *writer = NULL, *reader = NULL;
    if (which == TCP) {
        rt_listener *listener;
        OK(rt_listen(runtime, "127.0.0.1", 0, &listener));
        connect_pair(runtime, listener, &writer, &reader);
        rt_listener_free(listener);
    }
#ifndef _WIN32
    if (which != TCP) {
        int ends[2];
        EQUAL(which == PIPE ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        reader = adopt(runtime, ends[0]), writer = adopt(runtime, ends[1]);
    }
#endif
    run(runtime, writer, reader);
    rt_stream_free(writer);
    rt_stream_free(reader);
    rt_runtime_free(runtime);
}

static size_t drain(rt_stream *reader) {
    size_t total = 0, count;
    do OK(rt_read_wait(reader, scrap, sizeof scrap, LONG, &count));
    while (total += count, count);
    return total;
}

#define TEST(name) static void name(rt_runtime *runtime, rt_stream *writer, rt_stream *reader)

TEST(a_read_that_is_given_up_loses_no_bytes) {
    char buffer[16];
    say(writer, "ab");
    hear(reader, "a");
    rt_op *op = waiting(OP(rt_read_exact, reader, buffer, 4));
    rt_op_free(op);
    say(writer, "c\r");
    op = OP(rt_read_until, reader, buffer, sizeof buffer, "\r\n", 2);
    OK(rt_op_expire_after(op, runtime, 5 * MS));
    EQUAL(settle(op).status, RT_E_EXPIRED);
    op = waiting(OP(rt_read_until, reader, buffer, sizeof buffer, "\r\n", 2));
    say(writer, "\n\r\nde\nf");
    CHECK(gave(settle(op), buffer, "bc\r\n"));
    CHECK(gave(DO(rt_read_until, reader, buffer, sizeof buffer, "\r\n", 2), buffer, "\r\n"));
    CHECK(gave(DO(rt_read, reader, buffer, 1), buffer, "d"));
    hear(reader, "e\nf");
}

TEST(a_message_that_is_too_long_or_cut_short_stays_unread) {
    char buffer[8];
    (void)runtime;
    say(writer, "1234\n567");
    OK(rt_stream_shutdown(writer));
    CHECK(failed_with(DO(rt_read_until, reader, buffer, 4, "\n", 1), EMSGSIZE));
    CHECK(gave(DO(rt_read_until, reader, buffer, 5, "\n", 1), buffer, "1234\n"));
    rt_result cut = DO(rt_read_until, reader, buffer, 8, "\n", 1);
    CHECK(cut.status == RT_E_CLOSED && cut.size == 3);
    EQUAL(DO(rt_read_exact, reader, buffer, 4).status, RT_E_CLOSED);
    CHECK(failed_with(DO(rt_read_until, reader, buffer, 2, "\n", 1), EMSGSIZE));
    hear(reader, "");
    hear(reader, "567");
    hear_the_end(reader);
}

TEST(reads_are_served_in_the_order_of_their_first_polls) {
    char first[2], second[8], third[8];
    rt_op *ops[] = {OP(rt_read, reader, third, 8), OP(rt_read_until, reader, second, 8, ";", 1),
                    OP(rt_read_exact, reader, first, 2)};
    (void)runtime;
    for (int i = 3; i--;) waiting(ops[i]);
    say(writer, "abcd;e");
    waiting(ops[0]);
    CHECK(gave(settle(ops[2]), first, "ab"));
    CHECK(gave(settle(ops[1]), second, "cd;"));
    CHECK(gave(settle(ops[0]), third, "e"));
}

static void check_written(void *size, const rt_result *result) {
    CHECK(result->status == RT_OK && result->size == (size_t)size);
}

TEST(slices_arrive_whole_and_in_order) {
    /* More slices than one system call takes, and more bytes than the buffers hold. */
    enum { COUNT = 3000, EACH = LARGE / COUNT };
    static rt_slice slices[2 * COUNT];
    char *got = malloc(LARGE);
    for (int i = 0; i < COUNT; i++) slices[2 * i + 1] = (rt_slice){large + i * EACH, EACH};
    rt_op *op = OP(rt_write_vectored, writer, slices, 2 * COUNT);
    memset(slices, 0, sizeof slices);
    OK(rt_op_then(op, runtime, check_written, number(COUNT * EACH), NULL));
    OK(DO(rt_read_exact, reader, got, COUNT * EACH).status);
    EQUAL(memcmp(got, large, COUNT * EACH), 0);
    OK(DO(rt_write_vectored, writer, NULL, 0).status);
    free(got);
}

TEST(a_shutdown_follows_the_writes_in_line) {
    rt_task *tasks[2];
    for (int i = 0; i < 2; i++) {
        rt_op *op = waiting(OP(rt_write_all, writer, large, LARGE));
        OK(rt_op_then(op, runtime, check_written, number(LARGE), &tasks[i]));
    }
    OK(rt_stream_shutdown(writer));
    CHECK(rt_write_wait(writer, "x", 1, 0, NULL) == RT_E_IO && errno == EPIPE);
    EQUAL(drain(reader), 2 * LARGE);
    finish(tasks[0]), finish(tasks[1]);
    CHECK(failed_with(DO(rt_write, writer, "x", 1), EPIPE));
}

TEST(a_shutdown_follows_a_write_that_is_cancelled) {
    rt_op *op = waiting(OP(rt_write_all, writer, large, LARGE));
    (void)runtime;
    OK(rt_stream_shutdown(writer));
    rt_op_free(op);
    CHECK(drain(reader) < LARGE);
}

TEST(a_wait_that_times_out_says_how_far_it_got) {
    size_t count = 1;
    (void)runtime;
    EQUAL(rt_read_wait(reader, scrap, 1, MS, &count), RT_E_TIMEOUT);
    EQUAL(count, 0);
    EQUAL(rt_write_wait(writer, large, LARGE, MS, &count), RT_E_TIMEOUT);
    OK(rt_stream_shutdown(writer));
    CHECK(count > 0 && drain(reader) == count);
}

static void *read_a_byte(void *reader) {
    char byte;
    size_t count;
    return number(rt_read_wait(reader, &byte, 1, LONG, &count));
}

TEST(jobs_and_threads_may_wait_and_a_poll_may_not) {
    rt_task *job;
    OK(rt_spawn_blocking_fn(runtime, read_a_byte, reader, &job));
    say(writer, "a");
    OK(finish(job));
    pthread_t thread = start_thread(read_a_byte, reader);
    say(writer, "b");
    OK(join_thread(thread));
    EQUAL(run_inside(runtime, read_a_byte, reader), RT_E_WOULD_DEADLOCK);
}

TEST(a_close_ends_every_op_and_frees_the_descriptor_at_once) {
    char byte;
    int fd;
    rt_task *job;
    say(writer, "a"), hear(reader, "a");
    rt_op *front = waiting(OP(rt_read, reader, &byte, 1));
    rt_op *behind = waiting(OP(rt_read, reader, &byte, 1));
    rt_op *write = waiting(OP(rt_write_all, writer, large, LARGE));
    OK(rt_spawn_blocking_fn(runtime, read_a_byte, reader, &job));
    int open = count_descriptors();
    rt_stream_close(reader), rt_stream_close(writer), rt_stream_close(writer);
    EQUAL(count_descriptors(), open - 2);
    EQUAL(finish(job), RT_E_CLOSED);
    EQUAL(settle(behind).status, RT_E_CLOSED);
    EQUAL(settle(front).status, RT_E_CLOSED);
    rt_result cut = settle(write);
    CHECK(cut.status == RT_E_CLOSED && cut.size > 0);
    EQUAL(rt_stream_fd(reader, &fd), RT_E_CLOSED);
    EQUAL(rt_stream_shutdown(writer), RT_E_CLOSED);
}

TEST(a_close_wakes_the_op_at_the_front) {
    rt_completion completion;
    rt_cq *cq;
    rt_op *op = OP(rt_read, reader, scrap, 1);
    (void)runtime, (void)writer;
    OK(rt_cq_new(&cq));
    OK(rt_cq_post(cq, op, NULL));
    EQUAL(rt_cq_next(cq, MS, &completion), RT_E_TIMEOUT);
    rt_stream_close(reader);
    OK(rt_cq_next(cq, 0, &completion));
    EQUAL(completion.result.status, RT_E_CLOSED);
    rt_op_free(op);
    rt_cq_free(cq);
}

#ifndef _WIN32
TEST(a_write_that_nobody_can_read_raises_no_signal) {
    sigset_t set;
    (void)runtime;
    rt_stream_close(reader);
    while (!failed_with(DO(rt_write, writer, "x", 1), EPIPE)) sched_yield();
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &set) == 0 && !sigismember(&set, SIGPIPE));

    /* A host that blocks the signal finds its own pending, and never ours. */
    int signal;
    sigemptyset(&set), sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    raise(SIGPIPE);
    CHECK(failed_with(DO(rt_write, writer, "x", 1), EPIPE));
    EQUAL(sigwait(&set, &signal), 0);
    CHECK(failed_with(DO(rt_write, writer, "x", 1), EPIPE));
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
#endif

TEST(bad_arguments_are_refused) {
    rt_slice bad = {NULL, 1};
    rt_op *op;
    size_t count;
    (void)runtime;
    CHECK(refused(rt_read_until(reader, scrap, 1, "", 0, &op), "delimiter"));
    CHECK(refused(rt_write_vectored(writer, &bad, 1, &op), "buffer is NULL"));
    CHECK(refused(rt_write_vectored(writer, &bad, SIZE_MAX / 4, &op), "PTRDIFF_MAX"));
    CHECK(refused(rt_read_wait(reader, scrap, 0, 0, &count), "at least 1"));
    CHECK(refused(rt_write_wait(writer, "x", 1, -2, &count), "negative"));
    CHECK(failed_with(DO(rt_file_read_at, reader, scrap, 1, 0), ESPIPE));
    CHECK(failed_with(DO(rt_file_sync, writer), ESPIPE));
}

/* One poll spends its budget, and then gives two writes their first polls. */
typedef struct late_pair {
    rt_stream *writer;
    rt_op *ops[2];
} late_pair;

static rt_status poll_with_no_budget(void *state, rt_context *cx, void **value) {
    late_pair *pair = state;
    rt_status status;
    (void)value;
    do {
        rt_op *op = OP(rt_write, pair->writer, ".", 1);
        status = rt_op_poll(op, cx, NULL);
        rt_op_free(op);
    } while (status == RT_OK);
    for (int i = 0; i < 2; i++) rt_op_poll(pair->ops[i], cx, NULL);
    return RT_OK;
}

TEST(an_op_with_a_deadline_joins_the_line_even_with_no_budget) {
    static const rt_task_vtable vtable = {poll_with_no_budget, NULL, NULL};
    late_pair pair = {writer, {NULL, NULL}};
    rt_task *tasks[3];
    pair.ops[0] = OP(rt_write, writer, "a", 1);
    pair.ops[1] = OP(rt_write, writer, "b", 1);
    OK(rt_op_expire_after(pair.ops[0], runtime, LONG));
    OK(rt_spawn(runtime, &vtable, &pair, &tasks[2]));
    finish(tasks[2]);
    /* An op that its first poll ended is only freed. */
    for (int i = 2; i--;)
        if (rt_op_then(pair.ops[i], runtime, check_written, number(1), &tasks[i]) != RT_OK)
            rt_op_free(pair.ops[i]), tasks[i] = NULL;
    rt_result result = DO(rt_read_until, reader, scrap, sizeof scrap, "b", 1);
    CHECK(result.status == RT_OK && scrap[result.size - 2] == 'a');
    for (int i = 0; i < 2; i++)
        if (tasks[i]) finish(tasks[i]);
}

#define RUN_ALL(test)                                                                              \
    for (kind which = TCP; which <= LAST_KIND; which++) {                                          \
        RUN(on_streams(test, which, RT_FLAVOR_MULTI_THREAD));                                      \
        RUN(on_streams(test, which, RT_FLAVOR_CURRENT_THREAD));                                    \
    }

int main(void) {
#ifndef _WIN32
    signal(SIGPIPE, SIG_DFL);
    RUN_ALL(a_write_that_nobody_can_read_raises_no_signal);
#endif
    for (int i = 0; i < LARGE; i += 61) large[i] = (char)(i / 61 % 251);
    RUN_ALL(a_read_that_is_given_up_loses_no_bytes);
    RUN_ALL(a_message_that_is_too_long_or_cut_short_stays_unread);
    RUN_ALL(reads_are_served_in_the_order_of_their_first_polls);
    RUN_ALL(slices_arrive_whole_and_in_order);
    RUN_ALL(a_shutdown_follows_the_writes_in_line);
    RUN_ALL(a_shutdown_follows_a_write_that_is_cancelled);
    RUN_ALL(a_wait_that_times_out_says_how_far_it_got);
    RUN_ALL(jobs_and_threads_may_wait_and_a_poll_may_not);
    RUN_ALL(a_close_ends_every_op_and_frees_the_descriptor_at_once);
    RUN_ALL(a_close_wakes_the_op_at_the_front);
    RUN_ALL(bad_arguments_are_refused);
    RUN_ALL(an_op_with_a_deadline_joins_the_line_even_with_no_budget);
    return 0;
}
