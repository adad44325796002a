// rt for C++20: coroutines and RAII handles over rt.h. The manual is docs/cpp.md.
//
// Everything here may be used from any thread. One future, task or join handle belongs to one
// thread or task at a time.
#pragma once

#if !defined(__cpp_impl_coroutine) || !defined(__cpp_exceptions)
#error "rt.hpp needs C++20 and exceptions: compile with -std=c++20, or use rt.h"
#else

#include "rt/broadcast.hpp"
#include "rt/channel.hpp"
#include "rt/combinators.hpp"
#include "rt/locks.hpp"
#include "rt/net.hpp"
#include "rt/process.hpp"
#include "rt/result.hpp"
#include "rt/runtime.hpp"
#include "rt/scope.hpp"
#include "rt/task.hpp"
#include "rt/task_set.hpp"
#include "rt/time.hpp"
#include "rt/token.hpp"
#include "rt/wait_any.hpp"
#include "rt/watch.hpp"

#endif
