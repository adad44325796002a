/* Child processes and signals. */
#include "io.h"

#include <sys/wait.h>

#define OPTIONS(...) (&(rt_process_options){.size = sizeof(rt_process_options), __VA_ARGS__})

static rt_process *shell(rt_runtime *runtime, const char *script, rt_process_options *options) {
    const char *argv[] = {"/bin/sh", "-c", script, NULL};
    rt_process *child;
    OK(rt_process_spawn(runtime, argv, options, &child));
    return child;
}

static int reap(rt_process *child) {
    rt_result result = DO(rt_process_exited, child);
    OK(result.status);
    EQUAL(DO(rt_process_exited, child).size, result.size);
    OK(rt_process_kill(child, SIGKILL));
    rt_process_free(child);
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
    return (int)result.size;
}

static void a_child_has_its_pipes_directory_and_environment(rt_runtime *runtime) {
    const char *env[] = {"WORD=a=b", NULL};
    rt_stream *input, *output, *errors;
    setenv("OURS", "inherited", 1);
    rt_process *child =
        shell(runtime, "while read line; do echo $line $WORD$OURS; done; pwd >&2; exit 3",
              OPTIONS(.cwd = "/", .env = env, .input = &input, .output = &output, .errors = &errors));
    say(input, "hello\n");
    hear(output, "hello a=b\n");
    OK(rt_stream_shutdown(input));
    hear(errors, "/\n");
    hear_the_end(output);
    int status = reap(child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
    rt_stream_free(input), rt_stream_free(output), rt_stream_free(errors);
    EQUAL(reap(shell(runtime, "test $OURS = inherited", NULL)), 0);
}

static void a_child_takes_the_caller_s_descriptors(rt_runtime *runtime) {
    int ends[2];
    EQUAL(pipe(ends), 0);
    set_on_both(ends, F_SETFD, FD_CLOEXEC);
    int stdio[] = {-1, ends[1], ends[1]};
    EQUAL(reap(shell(runtime, "read line || echo empty; echo too >&2", OPTIONS(.stdio = stdio))), 0);
    EQUAL(close(ends[1]), 0);
    rt_stream *output = adopt(runtime, ends[0]);
    hear(output, "empty\ntoo\n");
    hear_the_end(output);
    rt_stream_free(output);
}

static rt_stream *held_open;

/* The child runs until `held_open` is freed. */
static void *start_reader(void *runtime) {
    return shell(runtime, "read line", OPTIONS(.input = &held_open, .new_group = 1));
}

static void a_child_started_in_a_task_can_be_killed_while_an_op_waits(rt_runtime *runtime) {
    rt_process *child = (rt_process *)run_inside(runtime, start_reader, runtime);
    rt_completion completion;
    rt_cq *cq;
    rt_op *op = OP(rt_process_exited, child);
    EQUAL(getpgid(rt_process_id(child)), rt_process_id(child));
    OK(rt_cq_new(&cq));
    OK(rt_cq_post(cq, op, NULL));
    EQUAL(rt_cq_next(cq, MS, &completion), RT_E_TIMEOUT);
    CHECK(rt_process_kill(child, -1) == RT_E_IO && errno == EINVAL);
    OK(rt_process_kill(child, SIGTERM));
    OK(rt_cq_next(cq, LONG, &completion));
    int status = (int)completion.result.size;
    EQUAL(WTERMSIG(status), SIGTERM);
    reap(child);
    rt_op_free(op), rt_cq_free(cq), rt_stream_free(held_open);
}

static void a_child_that_outlives_its_handle_and_runtime_leaves_no_zombie(void) {
    rt_runtime *runtime = new_runtime(RT_FLAVOR_MULTI_THREAD);
    rt_process *child = start_reader(runtime);
    int id = rt_process_id(child);
    rt_process_free(child);
    rt_runtime_free(runtime);
    EQUAL(kill(id, 0), 0);
    rt_stream_free(held_open);
    while (kill(id, 0) == 0) usleep(200);
}

static void a_spawn_that_fails_says_why_and_leaves_nothing(rt_runtime *runtime) {
    const char *missing[] = {"/no/such/program", NULL}, *bad[] = {"NO_VALUE", NULL};
    rt_process *child;
    rt_stream *output = (rt_stream *)&output;
    rt_process_options *options = OPTIONS(.output = &output, .cwd = "/no/such/folder");
    CHECK(refused(rt_process_spawn(runtime, missing + 1, options, &child), "argv") && !output);
    CHECK(refused(rt_process_spawn(runtime, NULL, NULL, &child), "argv"));
    CHECK(refused(rt_process_spawn(runtime, missing, OPTIONS(.env = bad), &child), "NAME=value"));
    EQUAL(rt_process_spawn(runtime, missing, OPTIONS(.stdio = (int[]){0, 1, -2}), &child), RT_E_IO);
    EQUAL(errno, EBADF);
    /* With a signal blocked the child comes from `fork`. Valgrind hides the errors of `posix_spawn`. */
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    CHECK(rt_process_spawn(runtime, missing, options, &child) == RT_E_IO && errno == ENOENT);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    CHECK(!child && !output && waitpid(-1, NULL, WNOHANG) == -1);
    options->size = 8;
    CHECK(refused(rt_process_spawn(runtime, missing, options, &child), "size"));
}

static void every_listener_hears_a_signal_and_a_cancelled_op_loses_none(rt_runtime *runtime) {
    rt_signal *first, *second;
    OK(rt_signal_new(runtime, SIGTERM, &first));
    OK(rt_signal_new(runtime, SIGTERM, &second));
    rt_op *cancelled = waiting(OP(rt_signal_recv, first)), *op = waiting(OP(rt_signal_recv, second));
    rt_signal_free(second);
    EQUAL(kill(getpid(), SIGTERM), 0);
    OK(settle(op).status);
    rt_op_free(cancelled);
    OK(DO(rt_signal_recv, first).status);
    rt_op_free(waiting(OP(rt_signal_recv, first)));
    rt_signal_free(first);
    int numbers[] = {SIGKILL, SIGSEGV, 0, -1, 1000};
    for (int i = 0; i < 5; i++) CHECK(refused(rt_signal_new(runtime, numbers[i], &first), "signal"));
}

int main(void) {
    start_signal_thread();
    RUN_BOTH(a_child_has_its_pipes_directory_and_environment);
    RUN_BOTH(a_child_takes_the_caller_s_descriptors);
    RUN_BOTH(a_child_started_in_a_task_can_be_killed_while_an_op_waits);
    RUN(a_child_that_outlives_its_handle_and_runtime_leaves_no_zombie());
    RUN_BOTH(a_spawn_that_fails_says_why_and_leaves_nothing);
    RUN_BOTH(every_listener_hears_a_signal_and_a_cancelled_op_loses_none);
    return 0;
}
