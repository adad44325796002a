/* Fibers' stacks: their size, their guards, their reuse, and the host's own faults. */
#include "fibers.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { KIB = 1024, MADVISE_GUARD = 102 };

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

/* Uses `bytes` of stack. A sanitizer may move an array of fixed size to the heap. */
static void *use_stack(void *bytes) {
    volatile size_t step = 4 * KIB;
    volatile char frame[step];
    frame[0] = 1;
    if ((size_t)bytes > step) use_stack((char *)bytes - step);
    return number(frame[0]);
}

static rt_task *spawn_user(rt_runtime *runtime, size_t stack_size, size_t bytes) {
    rt_spawn_options options = spawn_options("digger", stack_size);
    rt_task *task;
    OK(rt_spawn_fiber(runtime, &options, use_stack, (void *)bytes, &task));
    return task;
}

static void a_stack_has_the_size_that_was_asked_for(rt_runtime *runtime) {
    for (int round = 0; round < 2; round++) {
        EQUAL(finish(spawn_user(runtime, 1, 40 * KIB)), 1);
        EQUAL(finish(spawn_user(runtime, 0, 200 * KIB)), 1);
        EQUAL(finish(spawn_user(runtime, 20000 * KIB, 16000 * KIB)), 1);
    }
}

/* Runs `scene` in a child, and gives its status and what it wrote to stderr. */
static int in_child(void (*scene)(uint32_t), uint32_t flavor, char text[4096]) {
    struct rlimit no_core = {0, 0};
    int ends[2], status;
    EQUAL(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        setrlimit(RLIMIT_CORE, &no_core);
        alarm(60);
        scene(flavor);
        _exit(0);
    }
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    text[fread(text, 1, 4095, output)] = 0;
    fclose(output);
    EQUAL(waitpid(child, &status, 0), child);
    return status;
}

static void overflow(uint32_t flavor) { finish(spawn_user(new_runtime(flavor), 0, 1000 * KIB)); }

static void an_overflow_ends_the_process_and_names_the_fiber(uint32_t flavor) {
    char text[4096];
    int status = in_child(overflow, flavor, text);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    CHECK(strstr(text, "stack overflow in fiber \"digger\"") && strstr(text, "256 KiB"));
}

static void *forbidden_page(void) {
    return mmap(NULL, page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *touch(void *page) { return *(volatile char *)page = 1, page; }

static void exit_with_address(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)context;
    _exit(info->si_addr ? 42 : 1);
}

static void fault_with_a_handler(uint32_t flavor) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = exit_with_address;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, NULL);
    finish(spawn_fiber(new_runtime(flavor), touch, forbidden_page()));
}

static void fault_with_none(uint32_t flavor) {
    signal(SIGSEGV, SIG_DFL);
    finish(spawn_fiber(new_runtime(flavor), identity, NULL));
    touch(forbidden_page());
}

static void other_faults_go_where_they_went_before(uint32_t flavor) {
    char text[4096];
    int status = in_child(fault_with_a_handler, flavor, text);
    /* Valgrind replaces the status of a process in which it has seen a bad write. */
    CHECK(WIFEXITED(status) && (WEXITSTATUS(status) == 42 || WEXITSTATUS(status) == 99));
    status = in_child(fault_with_none, flavor, text);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

enum { CROWD = 2000 };

typedef struct waiter {
    int *started;
    char *frame;
} waiter;

static void *note_frame(void *arg) {
    waiter *self = arg;
    self->frame = __builtin_frame_address(0);
    bump(self->started);
    return number(rt_sleep_wait(RT_FOREVER));
}

static int is_resident(char *address) {
    unsigned char resident = 0;
    mincore(address - (uintptr_t)address % page_size(), 1, &resident);
    return resident & 1;
}

/* How many of the process's mappings hold the frames of `waiters`. */
static int count_mappings(const waiter *waiters) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (unsigned long from, to; fscanf(maps, "%lx-%lx%*[^\n]", &from, &to) == 2;) {
        int i = 0;
        while (i < CROWD && (uintptr_t)waiters[i].frame - from >= to - from) i++;
        count += i < CROWD;
    }
    fclose(maps);
    return count;
}

static int guards_need_no_mappings(void) {
    if (is_port("portable")) return 0;
    void *page = mmap(NULL, page_size(), PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    /* QEMU accepts any advice, and ignores it. */
    int result = !madvise(page, page_size(), -1) || madvise(page, page_size(), MADVISE_GUARD);
    munmap(page, page_size());
    return result == 0;
}

static void stacks_share_mappings_and_are_given_back(rt_runtime *runtime) {
    static waiter waiters[CROWD];
    static rt_task *tasks[CROWD];
    int started = 0, resident = CROWD;
    for (int i = 0; i < CROWD; i++) {
        waiters[i].started = &started;
        tasks[i] = spawn_fiber(runtime, note_frame, &waiters[i]);
    }
    run_until(runtime, &started, CROWD);
    for (int half = 0; half < 2; half++) {
        for (int i = half; i < CROWD; i += 2) rt_abort(tasks[i]), expect_cancelled(tasks[i]);
        if (!half && guards_need_no_mappings()) CHECK(count_mappings(waiters) < CROWD / 20);
    }
    /* Each of two threads keeps 16. */
    while (resident > 32) {
        OK(rt_sleep_wait(50 * MS));
        resident = 0;
        for (int i = 0; i < CROWD; i++) resident += is_resident(waiters[i].frame);
    }
}

static void *frame_address(void *unused) { return (void)unused, __builtin_frame_address(0); }

static void a_stack_is_reused_until_the_runtime_is_freed(rt_runtime *runtime) {
    char *frame = (char *)finish(spawn_fiber(runtime, frame_address, NULL));
    CHECK(is_resident(frame));
    EQUAL(finish(spawn_fiber(runtime, frame_address, NULL)), frame);
    rt_runtime_free(runtime);
    CHECK(!is_resident(frame));
}

int main(void) {
    /* These come first, so that each child starts the process's first fiber. */
    for (uint32_t flavor = 0; flavor < 2; flavor++) {
        RUN(an_overflow_ends_the_process_and_names_the_fiber(flavor));
        RUN(other_faults_go_where_they_went_before(flavor));
    }
    RUN_BOTH(a_stack_has_the_size_that_was_asked_for);
    RUN_BOTH(stacks_share_mappings_and_are_given_back);
    RUN(a_stack_is_reused_until_the_runtime_is_freed(new_one_worker_runtime()));
    RUN(a_stack_is_reused_until_the_runtime_is_freed(new_runtime(RT_FLAVOR_CURRENT_THREAD)));
    return 0;
}
