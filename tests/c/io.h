/* What the tests of I/O share. Include it first, in place of check.h. */
#ifndef IO_H
#define IO_H

#include "check.h"

#include <fcntl.h>
#include <signal.h>

static inline rt_op **last_op(void) {
    static __thread rt_op *op;
    return &op;
}

/* The op that a function makes, and the result of waiting for that. */
#define OP(function, ...) (OK(function(__VA_ARGS__, last_op())), *last_op())
#define DO(function, ...) settle(OP(function, __VA_ARGS__))

/* Puts an op in line, where it must have to wait. */
static inline rt_op *waiting(rt_op *op) {
    EQUAL(rt_op_wait(op, 0, NULL), RT_E_TIMEOUT);
    return op;
}

static inline int failed_with(rt_result result, int os_error) {
    return result.status == RT_E_IO && result.os_error == os_error;
}

static inline int gave(rt_result result, const char *buffer, const char *text) {
    return result.status == RT_OK && result.size == strlen(text) &&
           !memcmp(buffer, text, result.size);
}

static inline int refused(rt_status status, const char *cause) {
    return status == RT_E_INVALID && strstr(rt_last_error(), cause);
}

static inline rt_stream *adopt(rt_runtime *runtime, int fd) {
    rt_stream *stream;
    OK(rt_stream_adopt(runtime, fd, &stream));
    return stream;
}

static inline void say(rt_stream *stream, const char *text) {
    OK(rt_write_wait(stream, text, strlen(text), LONG, NULL));
}

static inline void hear(rt_stream *stream, const char *text) {
    char buffer[256];
    CHECK(gave(DO(rt_read_exact, stream, buffer, strlen(text)), buffer, text));
}

static inline void hear_the_end(rt_stream *stream) {
    char byte;
    size_t count = 1;
    OK(rt_read_wait(stream, &byte, 1, LONG, &count));
    EQUAL(count, 0);
}

#ifndef _WIN32

/* A path at which nothing is, in a folder of its own. */
typedef struct scratch {
    char folder[32], path[48];
} scratch;

static inline scratch new_scratch(void) {
    scratch made = {"/tmp/rt-io-XXXXXX", ""};
    CHECK(mkdtemp(made.folder));
    strcat(strcpy(made.path, made.folder), "/it");
    return made;
}

static inline void remove_scratch(scratch *made) {
    CHECK(remove(made->path) == 0 && remove(made->folder) == 0);
}

/* Starts the thread for signals, which never ends and so must be there before RUN counts threads. */
static inline void start_signal_thread(void) {
    rt_runtime *runtime = new_runtime(RT_FLAVOR_CURRENT_THREAD);
    rt_signal *signal;
    OK(rt_signal_new(runtime, SIGWINCH, &signal));
    rt_signal_free(signal);
    rt_runtime_free(runtime);
}

#endif

#endif
