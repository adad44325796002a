/* Spawns, aborts and joins. It is both C and C++. */
#undef NDEBUG
#include <assert.h>
#include <rt.h>
#include <stdlib.h>

static rt_status answer(void *state, rt_context *cx, void **value) {
    (void)cx;
    *value = state;
    return RT_OK;
}

static rt_status spin(void *state, rt_context *cx, void **value) {
    (void)state;
    (void)value;
    rt_context_yield(cx);
    return RT_PENDING;
}

int main(void) {
    static const rt_task_vtable answering = {answer, NULL, NULL}, spinning = {spin, free, NULL};
    rt_runtime *runtime;
    rt_task *answerer, *spinner;
    void *value;

    assert(rt_runtime_new(NULL, &runtime) == RT_OK);
    assert(rt_spawn(runtime, &spinning, malloc(64), &spinner) == RT_OK);
    assert(rt_spawn(runtime, &answering, &runtime, &answerer) == RT_OK);
    assert(rt_join(answerer, RT_FOREVER, &value) == RT_OK && value == &runtime);
    rt_abort(spinner);
    assert(rt_join(spinner, RT_FOREVER, NULL) == RT_E_CANCELLED);
    rt_task_free(answerer);
    rt_task_free(spinner);
    rt_runtime_free(runtime);
    return 0;
}
