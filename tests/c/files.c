/* Files, terminals and the standard streams. */
#include "io.h"

#include <sys/eventfd.h>
#include <sys/stat.h>

static rt_stream *open_file(rt_runtime *runtime, const char *path, int flags) {
    rt_result result = DO(rt_file_open, runtime, path, flags, 0600);
    OK(result.status);
    return result.value;
}

enum { WRITERS = 4, LINES = 50 };

static void *log_lines(void *log) {
    for (int i = 0; i < LINES; i++) say(log, "a whole line\n");
    return NULL;
}

static void a_log_has_each_line_whole_once_its_write_has_ended(rt_runtime *runtime) {
    scratch place = new_scratch();
    pthread_t threads[WRITERS];
    struct stat status;
    char line[32];
    CHECK(failed_with(DO(rt_file_open, runtime, place.path, O_RDONLY, 0), ENOENT));
    for (int round = 1; round <= 2; round++) {
        rt_stream *log = open_file(runtime, place.path, O_WRONLY | O_CREAT | O_APPEND);
        for (int i = 0; i < WRITERS; i++) threads[i] = start_thread(log_lines, log);
        for (int i = 0; i < WRITERS; i++) join_thread(threads[i]);
        CHECK(stat(place.path, &status) == 0 && status.st_size == round * WRITERS * LINES * 13);
        OK(DO(rt_file_sync, log).status);
        CHECK(failed_with(DO(rt_read, log, line, 1), EBADF));
        rt_stream_free(log);
    }
    EQUAL(status.st_mode & 0777, 0600);
    rt_stream *log = adopt(runtime, open(place.path, O_RDONLY));
    for (int i = 0; i < 2 * WRITERS * LINES; i++)
        CHECK(gave(DO(rt_read_until, log, line, sizeof line, "\n", 1), line, "a whole line\n"));
    hear_the_end(log);
    rt_stream_free(log);
    remove_scratch(&place);
}

static void offsets_leave_the_position_alone(rt_runtime *runtime) {
    enum { LARGE = 5 << 20 };
    static char written[LARGE], read[LARGE + 8];
    scratch place = new_scratch();
    rt_stream *file = open_file(runtime, place.path, O_RDWR | O_CREAT | O_EXCL);
    rt_op *op;
    for (int i = 0; i < LARGE; i += 61) written[i] = (char)(i / 61 % 251);
    say(file, "ab");
    EQUAL(DO(rt_file_write_at, file, written, LARGE, 4).size, LARGE);
    say(file, "cd");
    EQUAL(DO(rt_file_read_at, file, read, sizeof read, 1).size, 3 + LARGE);
    CHECK(!memcmp(read, "bcd", 3) && !memcmp(read + 3, written, LARGE));
    CHECK(gave(DO(rt_file_read_at, file, read, 1, 2 * LARGE), read, ""));
    CHECK(refused(rt_file_read_at(file, read, 1, (uint64_t)-1, &op), "INT64_MAX"));
    rt_stream_close(file);
    EQUAL(DO(rt_file_read_at, file, read, 1, 0).status, RT_E_CLOSED);
    EQUAL(DO(rt_file_sync, file).status, RT_E_CLOSED);
    rt_stream_free(file);
    remove_scratch(&place);
}

static void a_freed_op_leaves_its_buffer_and_is_not_overtaken(void) {
    rt_options options = options_for(RT_FLAVOR_MULTI_THREAD);
    scratch place = new_scratch();
    blocker busy = {0, 0};
    rt_runtime *runtime;
    char old[] = "old", unread[] = "...", buffer[3];
    options.max_blocking_threads = 1;
    OK(rt_runtime_new(&options, &runtime));
    rt_stream *file = open_file(runtime, place.path, O_RDWR | O_CREAT);
    OK(rt_spawn_blocking_fn(runtime, block, &busy, NULL));
    rt_op_free(waiting(OP(rt_file_write_at, file, old, 3, 0)));
    rt_op_free(waiting(OP(rt_file_read_at, file, unread, 3, 0)));
    rt_op *later = waiting(OP(rt_file_write_at, file, "n", 1, 0));
    memset(old, 'x', 3);
    bump(&busy.released);
    OK(settle(later).status);
    CHECK(gave(DO(rt_file_read_at, file, buffer, 3, 0), buffer, "nld") && !strcmp(unread, "..."));

    rt_runtime_free(runtime);
    EQUAL(DO(rt_read, file, buffer, 1).status, RT_E_SHUTDOWN);
    EQUAL(DO(rt_write, file, "x", 1).status, RT_E_SHUTDOWN);
    EQUAL(DO(rt_file_read_at, file, buffer, 1, 0).status, RT_E_SHUTDOWN);
    rt_stream_free(file);
    remove_scratch(&place);
}

static void a_write_that_the_system_refuses_fails_itself(rt_runtime *runtime) {
    rt_stream *full = open_file(runtime, "/dev/full", O_WRONLY);
    CHECK(rt_write_wait(full, "x", 1, LONG, NULL) == RT_E_IO && errno == ENOSPC);
    rt_stream_free(full);
}

static void a_terminal_keeps_its_mode_and_a_read_of_it_can_be_ended(rt_runtime *runtime) {
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK), fd;
    char line[16];
    CHECK(master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0);
    rt_stream *terminal = adopt(runtime, open(ptsname(master), O_RDWR | O_NOCTTY));
    rt_stream *user = adopt(runtime, master);
    OK(rt_stream_fd(terminal, &fd));
    EQUAL(fcntl(fd, F_GETFL) & O_NONBLOCK, 0);

    rt_op *op = waiting(OP(rt_read, terminal, line, sizeof line));
    say(terminal, "name? ");
    hear(user, "name? ");
    say(user, "me\n");
    CHECK(gave(settle(op), line, "me\n"));
    op = waiting(OP(rt_read, terminal, line, sizeof line));
    rt_stream_close(terminal);
    EQUAL(settle(op).status, RT_E_CLOSED);
    rt_stream_free(terminal), rt_stream_free(user);
}

static void standard_input_can_be_adopted_and_stays_open(rt_runtime *runtime) {
    int saved = dup(0), ends[2];
    CHECK(pipe(ends) == 0 && dup2(ends[0], 0) == 0 && close(ends[0]) == 0);
    rt_stream *input = adopt(runtime, 0), *output = adopt(runtime, ends[1]);
    say(output, "typed");
    hear(input, "typed");
    CHECK(failed_with(DO(rt_write, input, "x", 1), EBADF));
    CHECK(failed_with(DO(rt_read, output, ends, 1), EBADF));
    rt_stream_free(input), rt_stream_free(output);
    CHECK(fcntl(0, F_GETFD) >= 0 && dup2(saved, 0) == 0 && close(saved) == 0);
}

static void any_descriptor_that_can_be_polled_is_a_stream(rt_runtime *runtime) {
    rt_stream *counter = adopt(runtime, eventfd(0, EFD_NONBLOCK)), *none;
    uint64_t seven = 7, got;
    rt_op *op = waiting(OP(rt_read, counter, &got, 8));
    OK(rt_write_wait(counter, &seven, 8, LONG, NULL));
    CHECK(settle(op).size == 8 && got == 7);
    rt_stream_free(counter);
    CHECK(rt_stream_adopt(runtime, -1, &none) == RT_E_IO && errno == EBADF);
}

static void the_host_may_use_a_descriptor_that_the_pool_opened(rt_runtime *runtime) {
    rt_stream *zeroes = open_file(runtime, "/dev/zero", O_RDONLY);
    char byte;
    int fd;
    OK(rt_stream_fd(zeroes, &fd));
    EQUAL(read(fd, &byte, 1), 1);
    rt_stream_free(zeroes);
}

int main(void) {
    RUN_BOTH(the_host_may_use_a_descriptor_that_the_pool_opened);
    RUN_BOTH(a_log_has_each_line_whole_once_its_write_has_ended);
    RUN_BOTH(offsets_leave_the_position_alone);
    RUN(a_freed_op_leaves_its_buffer_and_is_not_overtaken());
    RUN_BOTH(a_write_that_the_system_refuses_fails_itself);
    RUN_BOTH(a_terminal_keeps_its_mode_and_a_read_of_it_can_be_ended);
    RUN_BOTH(standard_input_can_be_adopted_and_stays_open);
    RUN_BOTH(any_descriptor_that_can_be_polled_is_a_stream);
    return 0;
}
