/* Has a bug for the sanitizer that it is built with: two tasks or two jobs race, or a handle is read
 * after its free. The tasks' only meeting is relaxed, and so orders nothing. */
#include "../c/check.h"

static int arrived, total;

static void meet(int count) {
    __atomic_fetch_add(&arrived, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&arrived, __ATOMIC_RELAXED) < count) sched_yield();
}

/* In turns, since the sanitizer can miss two accesses at the very same moment. */
static void *add_to_total(void *is_second) {
    meet(2);
    if (is_second) meet(4);
    total++;
    if (!is_second) meet(4);
    return NULL;
}

static rt_status poll_total(void *state, rt_context *cx, void **value) {
    (void)cx;
    *value = add_to_total(state);
    return RT_OK;
}

int main(int count, char **arguments) {
    static const rt_task_vtable adding = {poll_total, NULL, NULL};
    rt_runtime *runtime = new_runtime(RT_FLAVOR_MULTI_THREAD);
    rt_task *first, *second;
    int in_jobs = count > 1 && !strcmp(arguments[1], "jobs");
    OK((in_jobs ? rt_spawn_blocking_fn : rt_spawn_fn)(runtime, add_to_total, NULL, &first));
    OK((in_jobs ? rt_spawn_blocking : rt_spawn)(runtime, &adding, number(1), &second));
    finish(first);
    finish(second);
    return *(volatile char *)second;
}
