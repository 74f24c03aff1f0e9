# Every target installs what it needs first. `make help` lists them.

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/trivet
VENV := $(CACHE)/env
SETUP := tools/setup.sh "$(VENV)"
IN_VENV := PATH="$(VENV)/bin:$$PATH"

# Set on the command line; the environment does not reach these.
JOBS = $(shell nproc)
NATIVE = OFF
DATA =
ARGS =
CLANG = clang++-19
PARSERS = checkpoint mindir onnx
FUZZ_SECONDS = 600
SANITIZERS = address thread

# One build folder serves every goal; only these need GoogleTest.
WITH_TESTS := $(if $(filter test% lint sanitize%,$(MAKECMDGOALS)),ON,OFF)
CPP_FILES = $(shell find src tests examples bench -name '*.cpp' -o -name '*.h')

.PHONY: build demo test test-mindspore test-onnx fuzz bench bench-kernels lint format clean help
.PHONY: build-for-tests configure test-aarch64 test-databases test-libraries test-cuda coverage
.PHONY: sanitize sanitize-quick
.NOTPARALLEL:

build: configure ## Build the library, the Python package and build/bin/trivet (NATIVE=ON: for this CPU only)
	cmake --build build --parallel $(JOBS)

# A plain demo trains anew each time. A run with flags may be a long one, so it resumes.
demo: build ## Train, test and export ResNet-50 in about a minute (DATA=DIR: on CIFAR-10; ARGS=--help)
	@$(if $(DATA),true,$(SETUP) dataset)
	PATH="$(CURDIR)/build/bin:$$PATH" trivet run examples/train_resnet50.py \
	  $(if $(DATA),--data "$(patsubst ~/%,$(HOME)/%,$(DATA))") $(or $(ARGS),--out build/demo --no-resume)

test: build-for-tests lint sanitize-quick ## Run the linters and every test
	ctest --test-dir build --output-on-failure --no-tests=error
	PYTHONPATH="$(CURDIR)/python" $(IN_VENV) pytest -q -n 2

test-mindspore: build ## Install real MindSpore, in an environment of its own, and compare with it
	@$(SETUP) test
	@tools/setup.sh "$(CACHE)/mindspore" mindspore
	MINDSPORE_PYTHON="$(CACHE)/mindspore/bin/python" PYTHONPATH="$(CURDIR)/python" \
	  $(IN_VENV) pytest -q -k mindspore

test-onnx: build ## Run the ONNX tests, and with them PyTorch's slower exporter
	@$(SETUP) test onnx
	TRIVET_LONG_TESTS=1 PYTHONPATH="$(CURDIR)/python" $(IN_VENV) pytest -q tests/model/onnx

test-databases: build ## Replay every sample of PyTorch's test databases, where `test` takes a few
	@$(SETUP) test
	TRIVET_LONG_TESTS=1 PYTHONPATH="$(CURDIR)/python" $(IN_VENV) pytest -q -n 2 tests/databases

# It needs no network once `make test` has run.
test-cuda: build ## On a GPU: the self-test, the cases, ResNet-50 and the benchmark (ARGS=--rehearse: on the CPU)
	@$(SETUP) test
	PYTHONPATH="$(CURDIR)/python" $(IN_VENV) python tests/devices/cuda/acceptance.py $(ARGS)

coverage: build ## Count PyTorch's names into docs/pytorch.md (ARGS="torch.nn ...": list what those lack)
	@$(SETUP) test
	PYTHONPATH="$(CURDIR)/python" $(IN_VENV) python tools/api_coverage.py $(ARGS)

.PHONY: promises
promises: build ## Before a release: record what is newly public, and store samples of its files
	@$(SETUP) test
	@tools/setup.sh "$(CACHE)/mindspore" mindspore
	build/bin/trivet run tools/public_api.py --extend "$(CACHE)/mindspore/bin/python"
	PYTHONPATH="$(CURDIR)/python:$(CURDIR)/tests" $(IN_VENV) python -m model.stored_samples

test-libraries: build ## Compare many more architectures and pretrained models with PyTorch (downloads 1.7 GB)
	@$(SETUP) test libraries
	TRIVET_LONG_TESTS=1 PYTHONPATH="$(CURDIR)/python" $(IN_VENV) pytest -q -n 2 tests/libraries

# With nanobind from the environment, and not from pip's temporary one, ccache serves the bindings too.
SHARING_CCACHE = CMAKE_ARGS="-Dnanobind_DIR='$$("$(VENV)/bin/python" -m nanobind --cmake_dir)'"

.PHONY: package test-package
package: ## Make a source package in dist, and a wheel from that
	@$(SETUP) build package
	rm -rf dist
	$(SHARING_CCACHE) $(IN_VENV) python -m build

test-package: build package ## Install the wheel, the source package, the git URL and the C++ library, and use each
	@$(SETUP) test lint
	TRIVET_LONG_TESTS=1 PYTHONPATH="$(CURDIR)/python" $(SHARING_CCACHE) $(IN_VENV) pytest -q \
	  tests/package tests/docs/test_examples.py -k "python_packages or cpp.md or adding-a-device.md"

.PHONY: test-opencl
# PoCL compiles in half the time with these two options.
test-opencl: export POCL_WORK_GROUP_METHOD = loops
test-opencl: export POCL_WORK_GROUP_SPECIALIZATION = 0
test-opencl: export TRIVET_CACHE_DIR = $(CACHE)/opencl-tests
test-opencl: build ## On the first OpenCL device, or PoCL: the kernels, every op case and whole programs
	@$(SETUP) test opencl
	TRIVET_LONG_TESTS=1 PYTHONPATH="$(CURDIR)/python" $(IN_VENV) pytest -q -n 2 \
	  --device opencl tests/devices/opencl tests/test_cases.py
	for mode in eager graph; do \
	  PYTHONPATH="$(CURDIR)/python" $(IN_VENV) pytest -q -n 2 tests/ops --device opencl --mode $$mode || exit; \
	done

# The emulator cannot start another Arm program, which a death test would, and it aborts when a
# forked child starts a thread.
test-aarch64: ## Cross-compile the core library for 64-bit Arm, and run its tests under qemu
	@$(SETUP) aarch64 build
	cmake -S . -B build/aarch64 -G Ninja --log-level=WARNING --toolchain cmake/aarch64.cmake \
	  -DCMAKE_FIND_ROOT_PATH="$(CACHE)/aarch64" -DPython_EXECUTABLE="$(VENV)/bin/python" \
	  -DTRIVET_PYTHON=OFF -DTRIVET_TESTS=ON -DTRIVET_OPTIMIZATION=-O0
	cmake --build build/aarch64 --parallel $(JOBS)
	GTEST_FILTER='-*DeathTest.*:Simulator.KeepsTheHostOutOfItsMemory:ThreadPool.AForkedChild*' \
	  ctest --test-dir build/aarch64 --output-on-failure --no-tests=error -R trivet_tests

sanitize: build ## Run the C++ and the property tests under ASan with UBSan, and TSan (SANITIZERS=thread: one)
	@$(SETUP) test
	cmake --build build --parallel $(JOBS) --target $(SANITIZERS:%=quick-%) $(SANITIZERS:%=trivet-%)
	for each in $(SANITIZERS); do $(IN_VENV) tests/sanitize/run.sh $$each all || exit; done

sanitize-quick: configure ## The same for the code that threads share, and its tests
	cmake --build build --parallel $(JOBS) --target $(SANITIZERS:%=quick-%)
	for each in $(SANITIZERS); do tests/sanitize/run.sh $$each quick || exit; done

fuzz: build ## Fuzz each file parser for ten minutes (PARSERS=onnx, FUZZ_SECONDS=60: less)
	@CLANG="$(CLANG)" $(SETUP) fuzz
	cmake -S tests/fuzz -B build/fuzz -G Ninja --log-level=WARNING \
	  -DCMAKE_CXX_COMPILER="$(CLANG)" -DTRIVET_BUILD="$(CURDIR)/build"
	cmake --build build/fuzz --parallel $(JOBS) --target $(addprefix fuzz_,$(PARSERS))
	build/bin/trivet run tests/fuzz/write_seeds.py build/fuzz/corpus $(PARSERS)
	cd build/fuzz && for parser in $(PARSERS); do \
	  ./fuzz_$$parser -max_total_time=$(FUZZ_SECONDS) -max_len=16384 -timeout=10 \
	    -malloc_limit_mb=256 -artifact_prefix=$$parser- corpus/$$parser || exit; \
	done

bench: build ## Time the workloads against the peers, into docs/performance.md (ARGS="mlp ...": only those)
	@$(SETUP) test bench
	@tools/setup.sh "$(CACHE)/mindspore" mindspore
	$(IN_VENV) python bench/compare.py --trivet build/bin/trivet \
	  --mindspore "$(CACHE)/mindspore/bin/python" $(ARGS)

bench-kernels: ## Time ResNet-50's layers beside oneDNN and the peak (ARGS="3x3/1": only those)
	@$(SETUP) onednn
	@$(MAKE) --no-print-directory configure
	cmake --build build --parallel $(JOBS) --target bench_kernels
	build/bin/bench_kernels $(ARGS)

lint: configure ## Run clang-format, ruff, mypy and clang-tidy
	cmake --build build --target trivet_stubs
	@echo clang-format; $(IN_VENV) clang-format --dry-run --Werror $(CPP_FILES)
	$(IN_VENV) ruff format --check
	$(IN_VENV) ruff check
	$(IN_VENV) mypy
	$(IN_VENV) python tools/tidy.py build "$(CACHE)/clang-tidy" --jobs $(JOBS)

format: ## Format all code in place
	@$(SETUP) build lint
	@echo clang-format; $(IN_VENV) clang-format -i $(CPP_FILES)
	$(IN_VENV) ruff check --fix-only
	$(IN_VENV) ruff format

clean: ## Remove what was built; the shared environment and caches stay
	rm -rf build build-* dist python/trivet/*.so python/trivet/_ops.pyi

help:
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile

# PyTorch takes minutes to install, on one core at most, so the build runs meanwhile.
build-for-tests: configure
	@$(SETUP) test libraries opencl & cmake --build build --parallel $(JOBS); built=$$?; wait $$! && exit $$built

configure:
	@$(SETUP) build $(if $(filter ON,$(WITH_TESTS)),lint)
	cmake -S . -B build -G Ninja --log-level=WARNING -DPython_EXECUTABLE="$(VENV)/bin/python" \
	  -DTRIVET_PYTHON=ON -DTRIVET_TESTS=$(WITH_TESTS) -DTRIVET_NATIVE=$(NATIVE)
