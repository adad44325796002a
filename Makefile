# make            the C libraries, in target/c/lib
# make demo       a Rust and a C example
# make test       the Rust, C and C++ tests
# make install    the headers and libraries, under PREFIX (also DESTDIR and LIBDIR)
# make verify     the checks that need more than Rust and a C and C++ compiler
# make ports      the tests for other systems, under emulators, or clippy where there is none (PORTS)
# make lint       rustfmt, clippy, rustdoc and shellcheck
# make loom       the loom models, deeper than `make verify` goes (PREEMPTIONS)
# make scale      ten million tasks, a million waiters and the like, in a release build
# make stress     random programs for DURATION seconds from SEED, and some of them beside Tokio
# make sanitize   all tests and random programs under ASan and TSan, the C tests under valgrind too
# make mutants    cargo-mutants, on each crate that has a mutants.toml
# make bench      rt beside its peers (FILTER picks rows, SEED draws their sizes)
# make cliffs     random mixes of load, to find where rt is twice as bad as Tokio (SEED, SEEDS)

CARGO ?= cargo
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
export CARGO CC CXX PREFIX DESTDIR LIBDIR

MAKEFLAGS += --no-builtin-rules --no-print-directory
# A second copy of those, which would defeat the `env -u MAKEFLAGS` below.
unexport MFLAGS
.DELETE_ON_ERROR:
.PHONY: all install demo test test-rust test-c test-proxies test-quick verify ports loom scale stress \
        sanitize mutants lint bench cliffs clean

# The libraries

# scripts/cross names a port, and its C compilers.
BUILD := target$(if $(RT_PORT),/ports/$(RT_PORT))
SYSTEM := $(shell packaging/describe system 2>/dev/null)
LIB := $(BUILD)/c/lib
LIBRARIES := $(LIB)/librt_ffi.a

all: $(LIBRARIES)

# The sources are listed so that `sudo make install`, after `make`, has no need of Cargo.
$(LIBRARIES): $(shell find rt-*/src -name '*.rs') $(wildcard Cargo.* rt-*/Cargo.toml) \
              packaging/build packaging/profile.toml packaging/glue.c packaging/cancellation-points
	packaging/build $(BUILD)

install: $(LIBRARIES)
	@packaging/install $(LIB)

# The C and C++ programs: each source file is one, and checks itself

OUT := $(BUILD)/c/default
LINK := shared
STRICT := -Wall -Wextra -Werror -pedantic -pthread -Iinclude
link.shared := -L$(LIB) -lrt_ffi -ldl '-Wl,-rpath,$$ORIGIN/../../../lib'
ifeq ($(SYSTEM),macos)
link.shared := -L$(LIB) -lrt_ffi -Wl,-rpath,@loader_path/../../../lib
else ifeq ($(SYSTEM),windows)
EXE := .exe
link.shared := -L$(LIB) -lrt_ffi -lws2_32
export PATH := $(abspath $(LIB)):$(PATH)
export WINEPATH := $(abspath $(LIB));$(WINEPATH)
endif
link.static = $(LIB)/librt_ffi.a $(SANITIZER_RUNTIME) $(shell packaging/describe static-needs)

# These are about Unix. tests/c/windows.c has what is left of them on Windows.
UNIX_ONLY := $(patsubst %,tests/c/%.c,borrowed faults fiber_stacks files guest hosted listeners \
                 processes random sockets thread_cancel) \
             $(patsubst %,tests/cpp/%.cpp,errors io net) $(wildcard examples/*/proxy.c*)
# These use /proc, eventfd, /dev/full and the like.
LINUX_ONLY := $(patsubst %,tests/c/%.c,fiber_stacks files guest thread_cancel)
others.linux := tests/c/windows.c
others.windows := $(UNIX_ONLY)
# With CXX empty, there are only the C programs.
SOURCES := $(filter-out $(or $(others.$(SYSTEM)),$(others.linux) $(LINUX_ONLY)), \
               $(wildcard tests/c/*.c examples/c/*.c $(if $(CXX),tests/cpp/*.cpp examples/cpp/*.cpp)))
HEADERS := $(wildcard include/*.h* include/rt/* tests/c/*.h tests/cpp/*.hpp examples/c/*.h)
programs = $(patsubst %,$(OUT)/%$(EXE),$(basename $1))
including = $(call programs,$(shell grep -lF '<$1>' $(SOURCES) </dev/null))
NEED_LIBUV := $(call including,uv.h)
NEED_LIBCURL := $(call including,curl/curl.h)
NEED_OPENSSL := $(call including,openssl/ssl.h)
LEFT_OUT := $(foreach library,LIBUV LIBCURL OPENSSL,$(if $(WITH_$(library)),,$(NEED_$(library))))
# These take arguments, and tests/sdk/proxy.c checks them.
PROXIES := $(call programs,$(filter %/proxy.c %/proxy.cpp,$(SOURCES)))
PROGRAMS := $(filter-out $(LEFT_OUT) $(PROXIES),$(call programs,$(SOURCES)))

$(NEED_LIBUV): LDLIBS += -luv
$(NEED_LIBCURL): LDLIBS += -lcurl
$(NEED_OPENSSL): LDLIBS += -lssl -lcrypto

$(OUT)/%$(EXE): %.c $(HEADERS) $(LIBRARIES)
	@mkdir -p $(@D)
	$(CC) -std=c99 $(STRICT) $(CFLAGS) $< -o $@ $(link.$(LINK)) $(LDLIBS)

$(OUT)/%$(EXE): %.cpp $(HEADERS) $(LIBRARIES)
	@mkdir -p $(@D)
	$(CXX) -std=c++20 $(STRICT) $(CXXFLAGS) $< -o $@ $(link.$(LINK)) $(LDLIBS)

demo: $(OUT)/examples/c/demo$(EXE)
	$(CARGO) run --release -p rt-examples --bin demo
	$<

test: test-rust test-c

# Make closes its jobserver here, and the compilers that the tests start would each warn of that.
test-rust:
	env -u MAKEFLAGS $(CARGO) test --workspace --all-features --no-fail-fast
	@# Alone, since the shim turns on a feature that lets unsound programs compile.
	env -u MAKEFLAGS $(CARGO) test -p rt-sync --doc

test-c: $(PROGRAMS) $(if $(and $(PROXIES),$(filter linux,$(SYSTEM))),test-proxies)
	@scripts/run-programs $(PROGRAMS)

test-proxies: $(OUT)/tests/sdk/proxy $(PROXIES)
	@for proxy in $(PROXIES); do \
	    output=$$($(CROSS_RUNNER) $< $$proxy 2>&1) || { printf 'FAILED %s\n%s\n' $$proxy "$$output"; exit 1; }; \
	    echo "ok     $$proxy"; \
	done

# What CI runs of a port: the tests nearest to the system. One unoptimised build serves Rust and C.
QUICK := -p rt-ffi -p rt-io --test io
QUICK_LIB = $(or $(CARGO_TARGET_DIR),target)/$(CARGO_BUILD_TARGET)/debug
QUICK_C := $(patsubst %,tests/c/%.c,fibers fiber_stacks hosted streams timers windows)

test-quick:
	$(CARGO) build --quiet $(QUICK) --lib
	$(CARGO) test --quiet $(QUICK) -- net::tcp:: streams::process:: streams::signal:: windows::
	@$(MAKE) -s test-c SOURCES='$(filter $(QUICK_C),$(SOURCES))' OUT=$(BUILD)/c/quick CFLAGS= \
	    LINK=static LIB=$(QUICK_LIB) --assume-old=$(QUICK_LIB)/librt_ffi.a \
	    LDLIBS='-lm $(shell packaging/describe unwinder)'

# The checks that need more tools

# Any two of a compiler, an optimisation level, a way to link and a checker meet in one of these.
MATRIX := gcc-O0-static-sanitizers gcc-O2-shared-valgrind clang-O0-shared-sanitizers \
          clang-O0-static-valgrind clang-O2-static-sanitizers gcc-O2-shared-tsan clang-O0-static-tsan
# These must have loom models. Any other crate that has some is checked too.
MODELLED := $(sort rt-task rt-core rt-sync rt-time rt-blocking rt-ffi \
                   $(patsubst %/src/,%,$(dir $(wildcard rt-*/src/models rt-*/src/models.rs))))
THEIR_HEADERS := uv.h curl/curl.h openssl/ssl.h
SDK_CHECKS := $(notdir $(basename $(wildcard tests/sdk/*.sh)))

.PHONY: verify-quick verify-models verify-tools verify-header verify-sdk verify-matrix verify-loom \
        verify-stress verify-users verify-api verify-documented verify-unstable verify-ecosystem \
        verify-planted

verify: verify-tools verify-header verify-sdk verify-matrix verify-loom \
        verify-stress verify-users verify-api verify-documented verify-unstable verify-ecosystem \
        verify-planted
# What CI has time for.
verify-quick: verify-models verify-matrix-gcc-O0-static-sanitizers
verify-sdk: $(SDK_CHECKS:%=verify-sdk-%)
verify-matrix: $(MATRIX:%=verify-matrix-%)
verify-loom: $(MODELLED:%=verify-loom-%)

verify-tools:
	@scripts/need gcc g++ clang clang++ valgrind pkg-config cmake git $(THEIR_HEADERS)

verify-header:
	$(CARGO) test -p rt-ffi --test header

verify-sdk-%: $(LIBRARIES)
	tests/sdk/$*.sh

cxx.gcc := g++
cxx.clang := clang++
tool.valgrind := valgrind
flags.sanitizers := -fsanitize=address,undefined -fno-sanitize-recover=all
flags.tsan := -fsanitize=thread
# Clang 14 cannot compile an inline coroutine under this one check.
flags.clang-sanitizers := -fno-sanitize=function
part = $(word $1,$(subst -, ,$*))
# Valgrind 3.19 cannot read Clang's DWARF 5.
matrix_flags = -$(call part,2) -gdwarf-4 $(flags.$(call part,4)) $(flags.$(call part,1)-$(call part,4))

verify-matrix-%: $(LIBRARIES)
	@scripts/need $(call part,1) $(cxx.$(call part,1)) $(tool.$(call part,4)) $(THEIR_HEADERS)
	@$(MAKE) -s test-c OUT=$(BUILD)/c/$* CC=$(call part,1) CXX=$(cxx.$(call part,1)) \
	    WITH_LIBUV=1 WITH_LIBCURL=1 WITH_OPENSSL=1 \
	    CFLAGS='$(matrix_flags)' CXXFLAGS='$(matrix_flags)' LINK=$(call part,3) CHECKER=$(call part,4)

verify-models:
	env -u MAKEFLAGS $(CARGO) loom -p rt-task -p rt-core -p rt-sync

verify-loom-%:
	scripts/weaken $*

verify-stress:
	scripts/stress 20
	scripts/stress compare 1000

verify-users: $(LIBRARIES)
	env -u MAKEFLAGS $(CARGO) test --workspace --all-features --test users

verify-api:
	tokio-shim/compare-api/run
	$(CARGO) test --manifest-path tokio-shim/compare-api/Cargo.toml

verify-documented:
	env -u MAKEFLAGS $(CARGO) test --manifest-path tests/documented/Cargo.toml --no-fail-fast

# What is built with Tokio's `cfg` has folders of its own, or each build would undo the other.
UNSTABLE := RUSTFLAGS='--cfg tokio_unstable'

verify-unstable:
	$(UNSTABLE) $(CARGO) test --manifest-path tests/documented/Cargo.toml --test unstable \
	    --target-dir tests/documented/target/unstable

verify-ecosystem:
	$(UNSTABLE) $(CARGO) test --manifest-path tokio-shim/ecosystem/Cargo.toml

verify-planted:
	$(CARGO) test --manifest-path tokio-shim/planted/Cargo.toml
	$(CARGO) test --manifest-path tokio-shim/planted/Cargo.toml --release

# The checks that take longer

PREEMPTIONS ?= 3
DURATION ?= 60
MUTATED := $(patsubst %/mutants.toml,%,$(wildcard rt-*/mutants.toml))

loom: $(MODELLED:%=loom-%)
mutants: $(MUTATED:%=mutants-%)

loom-%:
	LOOM_MAX_PREEMPTIONS=$(PREEMPTIONS) $(CARGO) loom -p $*

ports:
	env -u MAKEFLAGS scripts/ports $(PORTS)

scale: $(OUT)/tests/c/scale
	$< 1000000
	$(CARGO) test --workspace --all-features --release --tests -- --ignored scale

stress:
	scripts/stress $(DURATION) $(SEED)
	scripts/stress compare 2000 $(SEED)

sanitize: verify-matrix-gcc-O2-shared-valgrind
	scripts/sanitize

# Status 3 says that some mutant made a test hang, which counts as caught. It hides any survivor.
mutants-%:
	@scripts/need cargo-mutants
	@mkdir -p target/mutants/$*
	env -u MAKEFLAGS $(CARGO) mutants -p $* --config $*/mutants.toml --output target/mutants/$* \
	    || { [ $$? -eq 3 ] && ! grep . target/mutants/$*/mutants.out/missed.txt; }

# Style, and speed

lint: lint-compare-api lint-ecosystem lint-planted
	@scripts/need cargo-fmt cargo-clippy shellcheck
	$(CARGO) fmt --all --check
	$(CARGO) fmt --all --check --manifest-path bench/Cargo.toml
	$(CARGO) fmt --check --manifest-path tests/stress/Cargo.toml -p stress-on-rt
	$(CARGO) fmt --check --manifest-path tests/documented/Cargo.toml -p documented-on-rt
	rustfmt --check --edition 2024 bench/shim/*.rs
	$(CARGO) clippy --workspace --all-targets --test users --all-features -- -D warnings
	$(CARGO) clippy $(MODELLED:%=-p %) --lib --profile test --target-dir target/loom-clippy \
	    --config "build.rustflags = ['--cfg', 'rt_loom']" -- -D warnings
	$(UNSTABLE) $(CARGO) clippy -p rt-async -p rt-core -p rt-task --all-features \
	    --target-dir target/unstable -- -D warnings
	$(UNSTABLE) $(CARGO) clippy --manifest-path tests/documented/Cargo.toml -p documented-on-rt \
	    --test unstable --target-dir target/unstable -- -D warnings
	$(CARGO) clippy --manifest-path bench/Cargo.toml --workspace --all-targets -- -D warnings
	$(CARGO) clippy --manifest-path tests/stress/Cargo.toml --workspace --all-targets -- -D warnings
	$(CARGO) clippy --manifest-path tests/documented/Cargo.toml --all-targets -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --workspace --all-features --no-deps
	$(UNSTABLE) RUSTDOCFLAGS='-D warnings --cfg tokio_unstable' $(CARGO) doc -p rt-async -p rt-core \
	    --all-features --no-deps --target-dir target/unstable
	git grep -lE '^#!.*\b(ba)?sh$$' -- ':!*.md' | xargs shellcheck -x

# These are workspaces of their own.
lint-ecosystem: export RUSTFLAGS := --cfg tokio_unstable
lint-%:
	$(CARGO) fmt --check --manifest-path tokio-shim/$*/Cargo.toml
	$(CARGO) clippy --manifest-path tokio-shim/$*/Cargo.toml --all-targets -- -D warnings

bench:
	bench/run $(if $(SEED),--seed $(SEED)) $(FILTER)

cliffs:
	bench/cliffs/run --seed $(or $(SEED),1) --seeds $(or $(SEEDS),300)

clean:
	rm -rf target bench/target tests/*/target tokio-shim/*/target
