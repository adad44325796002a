# The C and C++ programs of the benchmarks. The harness makes each one when a row first needs it.
# All link to shared libraries, as users do by default.

OUT := ../target/release
LIB := ../../target/c/lib
FLAGS := -std=c++20 -O2 -g -Wall -Wextra -Werror -pthread -I../../include
RT := -L$(LIB) -lrt_ffi '-Wl,-rpath,$$ORIGIN/../$(LIB)'

PROGRAMS := abi ops coroutines fibers asio boost_fiber libuv tbb tokio_c
.PHONY: $(PROGRAMS) library
.DELETE_ON_ERROR:

$(PROGRAMS): %: $(OUT)/native-%

ON_RT := $(addprefix $(OUT)/native-,abi ops coroutines fibers)
$(ON_RT): ../../include/rt.h | library
$(OUT)/native-coroutines: $(wildcard ../../include/*.hpp ../../include/rt/*)
$(ON_RT): LDLIBS := $(RT)
# GCC 12 takes the recycling of Asio's coroutine frames for a mismatch.
$(OUT)/native-asio: FLAGS += -Wno-mismatched-new-delete
$(OUT)/native-boost_fiber: LDLIBS := -lboost_fiber -lboost_context
$(OUT)/native-libuv: LDLIBS := -luv
$(OUT)/native-tbb: LDLIBS := -ltbb

$(OUT)/native-%: %.cpp $(wildcard *.hpp)
	@mkdir -p $(@D)
	$(CXX) $(FLAGS) $< -o $@ $(LDLIBS)

library:
	$(MAKE) -C ../..

# Tokio's wrapper is optimised as rt's C library is.
$(OUT)/native-tokio_c: abi.cpp $(wildcard *.hpp) tokio-c/src/lib.rs ../../include/rt.h
	cargo build -p tokio-c --target-dir ../target --config ../../packaging/profile.toml --profile c
	$(CXX) $(FLAGS) -DCORE_ONLY $< -o $@ -L../target/c -ltokio_c '-Wl,-rpath,$$ORIGIN/../c'
