/* What is particular to Windows: handles for descriptors, errno, and what it lacks. */
#include "fibers.h"
#include "io.h"

static const char *program;

static rt_stream *open_file(rt_runtime *runtime, const char *path, int flags) {
    rt_result opened = DO(rt_file_open, runtime, path, flags, 0600);
    OK(opened.status);
    return opened.value;
}

static void a_call_at_an_offset_leaves_a_file_s_position_alone(rt_runtime *runtime) {
    char path[] = "rt-file-XXXXXX", buffer[8];
    close(mkstemp(path));
    CHECK(failed_with(DO(rt_file_open, runtime, path, O_WRONLY | O_CREAT | O_EXCL, 0), EEXIST));
    rt_stream *file = open_file(runtime, path, O_RDWR);
    say(file, "abc");
    EQUAL(DO(rt_file_write_at, file, "X", 1, 0).size, 1);
    CHECK(gave(DO(rt_file_read_at, file, buffer, 1, 1), buffer, "b"));
    say(file, "d");
    OK(DO(rt_file_sync, file).status);
    CHECK(gave(DO(rt_file_read_at, file, buffer, 8, 0), buffer, "Xbcd"));
    rt_stream_free(file);

    file = open_file(runtime, path, O_WRONLY | O_APPEND);
    say(file, "e");
    rt_stream_free(file);
    file = open_file(runtime, path, O_RDONLY);
    CHECK(failed_with(DO(rt_file_write_at, file, "Y", 1, 0), EACCES));
    hear(file, "Xbcde");
    hear_the_end(file);
    rt_stream_free(file);

    file = open_file(runtime, path, O_RDWR | O_APPEND | O_TRUNC);
    say(file, "f");
    CHECK(gave(DO(rt_file_read_at, file, buffer, 8, 0), buffer, "f"));
    rt_stream_free(file);
    EQUAL(remove(path), 0);
    CHECK(failed_with(DO(rt_file_open, runtime, path, O_RDONLY, 0), ENOENT));
    rt_op *op;
    CHECK(refused(rt_file_open(runtime, "\xff", O_RDONLY, 0, &op), "UTF-8"));
}

static void a_handle_or_a_socket_is_adopted(rt_runtime *runtime) {
    HANDLE ends[2];
    char byte;
    CHECK(CreatePipe(&ends[0], &ends[1], NULL, 0));
    rt_stream *reader = adopt(runtime, (int)(intptr_t)ends[0]);
    rt_stream *writer = adopt(runtime, (int)(intptr_t)ends[1]);
    say(writer, "pipe");
    hear(reader, "pipe");
    CHECK(failed_with(DO(rt_file_read_at, reader, &byte, 1, 0), ESPIPE));
    rt_stream_free(writer);
    hear_the_end(reader);
    rt_stream_free(reader);
    CHECK(rt_stream_adopt(runtime, -1, &reader) == RT_E_IO && errno == EBADF);

    rt_listener *bound, *listener;
    rt_stream *client, *server;
    int fd;
    OK(rt_listen(runtime, "127.0.0.1", 0, &bound));
    OK(rt_listener_fd(bound, &fd));
    OK(rt_listener_adopt(runtime, duplicate_socket(fd), &listener));
    rt_listener_free(bound);
    connect_pair(runtime, listener, &client, &server);
    OK(rt_stream_fd(client, &fd));
    CHECK(refused(rt_listener_adopt(runtime, fd, &bound), "not listening"));
    writer = adopt(runtime, duplicate_socket(fd));
    say(writer, "socket");
    hear(server, "socket");
    rt_stream_free(writer), rt_stream_free(client), rt_stream_free(server);
    rt_listener_free(listener);
}

static void a_watch_reports_a_socket_each_time_that_it_is_ready(rt_runtime *runtime) {
    rt_listener *listener;
    rt_stream *client;
    rt_address address;
    rt_watch *watch;
    int fd;
    char byte;
    OK(rt_listen(runtime, "127.0.0.1", 0, &listener));
    OK(rt_listener_address(listener, &address));
    OK(rt_connect_wait(runtime, address.host, address.port, LONG, &client));
    OK(rt_listener_fd(listener, &fd));
    CHECK(is_readable(fd, 60000));
    SOCKET server = accept((SOCKET)fd, NULL, NULL);
    OK(rt_watch_new(runtime, (int)server, &watch));
    for (int round = 0; round < 3; round++) {
        rt_op *op = waiting(OP(rt_watch_readable, watch));
        say(client, "x");
        OK(settle(op).status);
        EQUAL(recv(server, &byte, 1, 0), 1);
    }
    rt_watch_free(watch), rt_stream_free(client), closesocket(server);

    rt_listener *second;
    CHECK(rt_listen(runtime, address.host, address.port, &second) == RT_E_IO && errno == EADDRINUSE);
    rt_listener_free(listener);
    CHECK(failed_with(DO(rt_connect, runtime, address.host, address.port), ECONNREFUSED));
}

static rt_process *spawn_self(rt_runtime *runtime, const char *part, rt_process_options options) {
    const char *argv[] = {program, part, NULL};
    rt_process *child;
    options.size = sizeof options;
    OK(rt_process_spawn(runtime, argv, &options, &child));
    return child;
}

static void a_child_has_pipes_an_exit_code_and_can_be_killed(rt_runtime *runtime) {
    rt_stream *input, *output;
    rt_process *child = spawn_self(runtime, "echo", (rt_process_options){.input = &input, .output = &output});
    say(input, "hello");
    hear(output, "hello");
    OK(rt_stream_shutdown(input));
    hear_the_end(output);
    EQUAL(DO(rt_process_exited, child).size, 7);
    OK(rt_process_kill(child, SIGTERM));
    rt_process_free(child), rt_stream_free(input), rt_stream_free(output);

    child = spawn_self(runtime, "echo", (rt_process_options){.input = &input, .new_group = 1});
    OK(rt_process_kill(child, 0));
    rt_op *op = waiting(OP(rt_process_exited, child));
    OK(rt_process_kill(child, SIGTERM));
    EQUAL(settle(op).size, 1);
    rt_process_free(child), rt_stream_free(input);

    const char *missing[] = {"no-such-program", NULL};
    CHECK(rt_process_spawn(runtime, missing, NULL, &child) == RT_E_IO && errno == ENOENT);
}

/* Uses `kibs` KiB of stack. */
static void *dig(void *kibs) {
    volatile char frame[1024];
    frame[0] = 1;
    if ((intptr_t)kibs > 1) dig((char *)kibs - 1);
    return number(frame[0]);
}

static intptr_t dig_in_a_fiber(rt_runtime *runtime, intptr_t kibs) {
    rt_spawn_options options = spawn_options("digger", 0);
    rt_task *task;
    OK(rt_spawn_fiber(runtime, &options, dig, number(kibs), &task));
    return finish(task);
}

static void only_an_overflow_ends_the_process_and_names_the_fiber(rt_runtime *runtime) {
    char text[512] = "";
    rt_stream *errors;
    EQUAL(dig_in_a_fiber(runtime, 200), 1);
    rt_process *child = spawn_self(runtime, "overflow", (rt_process_options){.errors = &errors});
    OK(DO(rt_read_until, errors, text, sizeof text - 1, "\n", 1).status);
    CHECK(strstr(text, "stack overflow in fiber \"digger\"") && strstr(text, "256 KiB"));
    CHECK(DO(rt_process_exited, child).size != 0);
    rt_process_free(child), rt_stream_free(errors);
}

static void what_only_unix_has_is_refused(rt_runtime *runtime) {
    rt_listener *listener;
    rt_signal *signal;
    int fd;
    CHECK(rt_listen_unix(runtime, "path", 0, &listener) == RT_E_IO && errno == ENOSYS);
    CHECK(failed_with(DO(rt_connect_unix, runtime, "path"), ENOSYS));
    EQUAL(rt_listen_with(runtime, "127.0.0.1", 0, RT_BIND_REUSE_PORT, 0, &listener), RT_E_IO);
    CHECK(rt_runtime_fd(runtime, &fd) == RT_E_IO && errno == ENOSYS);
    CHECK(refused(rt_signal_new(runtime, SIGTERM, &signal), "no such signal"));
    OK(rt_signal_new(runtime, SIGINT, &signal));
    rt_op_free(waiting(OP(rt_signal_recv, signal)));
    rt_signal_free(signal);
}

static int echo(void) {
    char bytes[64];
    for (int count; (count = read(0, bytes, sizeof bytes)) > 0;) EQUAL(write(1, bytes, count), count);
    return 7;
}

int main(int argc, char **argv) {
    program = argv[0];
    if (argc > 1 && !strcmp(argv[1], "echo")) return echo();
    if (argc > 1) return !dig_in_a_fiber(new_runtime(RT_FLAVOR_MULTI_THREAD), 1000);
    RUN_BOTH(a_call_at_an_offset_leaves_a_file_s_position_alone);
    RUN_BOTH(a_handle_or_a_socket_is_adopted);
    RUN_BOTH(a_watch_reports_a_socket_each_time_that_it_is_ready);
    RUN_CURRENT(what_only_unix_has_is_refused);
    /* Outside RUN, since the system keeps the threads that wait for children. */
    for (uint32_t flavor = 0; flavor < 2; flavor++) {
        on_runtime(a_child_has_pipes_an_exit_code_and_can_be_killed, flavor);
        on_runtime(only_an_overflow_ends_the_process_and_names_the_fiber, flavor);
    }
    return 0;
}
