/* Linked into both libraries by packaging/build, which defines CANCELLATION_POINTS. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

/* Stands between the library and a function of libc's that is a cancellation point, since the
 * unwinding of a cancelled thread cannot pass through Rust. Doing this in each call of the API would
 * cost two atomic writes in the many that never reach the kernel. Each such function takes at most
 * six words, and gives at most one. */
#define UNCANCELLABLE(name)                                                                        \
    long __real_##name(long, ...);                                                                 \
    long __wrap_##name(long a, long b, long c, long d, long e, long f) {                           \
        int state;                                                                                 \
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);                                    \
        long result = __real_##name(a, b, c, d, e, f);                                             \
        pthread_setcancelstate(state, &state);                                                     \
        return result;                                                                             \
    }

CANCELLATION_POINTS

#ifdef __GLIBC__
/* Threads and their destructors outlive a dlclose, so a plugin that contains the archive must stay
 * mapped, however it was linked. The program itself has an empty name. */
__attribute__((constructor)) static void stay_mapped(void) {
    static char here;
    Dl_info symbol;
    struct link_map *object;
    if (dladdr1(&here, &symbol, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name)
        dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
#endif
