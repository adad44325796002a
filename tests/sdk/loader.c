/* Loads the two copies of the library named ONE and TWO, uses both at once, and closes them while
 * their workers, and a thread that has their thread-locals, are still alive. */
#define _GNU_SOURCE
#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <rt.h>

#define CALL(copy, name) (__extension__(__typeof__(&name)) dlsym((copy)->library, #name))

struct copy {
    void *library;
    rt_runtime *runtime;
    struct copy *next;
    unsigned long polls;
};

static struct copy copies[2];

static void run_task_on(struct copy *copy);

/* Copies share nothing, so a task of one may even block on a task of the other. */
static rt_status visit(void *state, rt_context *cx, void **value) {
    struct copy *copy = state;
    (void)cx;
    if (copy->next) run_task_on(copy->next);
    *value = copy;
    return RT_OK;
}

static void run_task_on(struct copy *copy) {
    static const rt_task_vtable visiting = {visit, NULL, NULL};
    rt_task *task;
    void *value;
    assert(CALL(copy, rt_spawn)(copy->runtime, &visiting, copy, &task) == RT_OK);
    assert(CALL(copy, rt_join)(task, RT_FOREVER, &value) == RT_OK && value == copy);
    CALL(copy, rt_task_free)(task);
}

static void (*context_yield)(rt_context *);

static rt_status spin(void *polls, rt_context *cx, void **value) {
    (void)value;
    __atomic_fetch_add((unsigned long *)polls, 1, __ATOMIC_RELAXED);
    context_yield(cx);
    return RT_PENDING;
}

static void *use_and_close(void *unused) {
    static const rt_task_vtable spinning = {spin, NULL, NULL};
    struct copy *one = &copies[0], *two = &copies[1];
    assert((one->library = dlopen(ONE, RTLD_NOW | RTLD_GLOBAL)));
    assert((two->library = dlopen(TWO, RTLD_NOW | RTLD_GLOBAL)));
    assert(CALL(one, rt_spawn) != CALL(two, rt_spawn));
    assert(CALL(one, rt_runtime_new)(NULL, &one->runtime) == RT_OK);
    assert(CALL(two, rt_runtime_new)(NULL, &two->runtime) == RT_OK);
    one->next = two;
    run_task_on(one);

    context_yield = CALL(two, rt_context_yield);
    assert(CALL(two, rt_spawn)(two->runtime, &spinning, &two->polls, NULL) == RT_OK);
    CALL(one, rt_runtime_free)(one->runtime);
    assert(dlclose(one->library) == 0 && dlclose(two->library) == 0);
    return unused;
}

static unsigned long polls(void) { return __atomic_load_n(&copies[1].polls, __ATOMIC_RELAXED); }

int main(void) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, use_and_close, NULL) == 0);
    assert(pthread_join(thread, NULL) == 0);
    for (unsigned long before = polls(); polls() < before + 1000;) sched_yield();
    assert(dlopen(ONE, RTLD_NOW | RTLD_NOLOAD) && dlopen(TWO, RTLD_NOW | RTLD_NOLOAD));
    return 0;
}
