/* Calls another Rust static library from a task. */
#undef NDEBUG
#include <assert.h>
#include <rt.h>
#include <stddef.h>

int32_t neighbour_increment(int32_t number);

static rt_status increment(void *state, rt_context *cx, void **value) {
    int32_t *number = state;
    (void)cx;
    (void)value;
    *number = neighbour_increment(*number);
    return RT_OK;
}

int main(void) {
    static const rt_task_vtable vtable = {increment, NULL, NULL};
    rt_runtime *runtime;
    rt_task *task;
    int32_t number = neighbour_increment(40);

    assert(rt_runtime_new(NULL, &runtime) == RT_OK);
    assert(rt_spawn(runtime, &vtable, &number, &task) == RT_OK);
    assert(rt_join(task, RT_FOREVER, NULL) == RT_OK);
    assert(number == 42);
    rt_task_free(task);
    rt_runtime_free(runtime);
    return 0;
}
