# The C and C++ programs of the benchmarks. The harness makes each one when a row first needs it.
# All link to shared libraries, as users do by default.

OUT := ../target/release
LIB := ../../target/c/lib
FLAGS := -std=c++20 -O2 -g -Wall -Wextra -Werror -pthread -I../../include
RT := -L$(LIB) -lrt_ffi '-Wl,-rpath,$$ORIGIN/../$(LIB)'

PROGRAMS := abi coroutines asio libuv tbb tokio_c
.PHONY: $(PROGRAMS) library
.DELETE_ON_ERROR:

$(PROGRAMS): %: $(OUT)/native-%

$(OUT)/native-abi $(OUT)/native-coroutines: $(wildcard ../../include/*.h* ../../include/rt/*) | library
$(OUT)/native-abi $(OUT)/native-coroutines: LDLIBS := $(RT)
$(OUT)/native-libuv: LDLIBS := -luv
$(OUT)/native-tbb: LDLIBS := -ltbb

$(OUT)/native-%: %.cpp meter.hpp
	$(CXX) $(FLAGS) $< -o $@ $(LDLIBS)

library:
	$(MAKE) -C ../..

# Tokio's wrapper is optimised as rt's C library is.
$(OUT)/native-tokio_c: abi.cpp meter.hpp tokio-c/src/lib.rs ../../include/rt.h
	cargo build -p tokio-c --target-dir ../target --config ../../packaging/profile.toml --profile c
	$(CXX) $(FLAGS) -DCORE_ONLY $< -o $@ -L../target/c -ltokio_c '-Wl,-rpath,$$ORIGIN/../c'
