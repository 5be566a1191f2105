# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(wildcard src/akpca/_core/native/*.h src/akpca/_core/native/*.cpp)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: demo serve test test-all lint lint-types lint-python lint-native lint-page sanitize docs

demo: .venv/has-akpca
	$(BIN)/akpca demo

serve: .venv/has-service
	$(BIN)/akpca serve --demo

# The workers fill the cores, and more threads in each would only spin against the others.
test: .venv/has-tools
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 POLARS_MAX_THREADS=1 \
		$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(TESTS)

test-all:
	AKPCA_TEST_ALL=1 $(MAKE) test TESTS='-m "slow or not slow"'

# The extension's tests, on a copy that is built with ASan and UBSan.
sanitize: .venv/has-tools
	rm -rf build/sanitized
	CFLAGS="$(SANITIZE)" CXXFLAGS="$(SANITIZE)" LDFLAGS="$(SANITIZE)" \
		$(BIN)/python setup.py --quiet build --build-base build/sanitized --build-lib build/sanitized/lib
	PYTHONPATH=build/sanitized/lib CI=true ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$(c++ -print-file-name=libasan.so) $$(c++ -print-file-name=libstdc++.so)" \
		$(BIN)/pytest -q tests/core/test_native.py tests/core/test_stages.py

# In parts that need no built extension, so that `make -j` runs them side by side, the longest first.
lint: lint-types lint-python lint-native lint-page

lint-types: .venv/has-dependencies
	$(BIN)/mypy

lint-python: .venv/has-dependencies
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PYTHONPATH=src $(BIN)/lint-imports --no-cache

lint-native: .venv/has-dependencies
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)
	c++ -std=c++17 -fsyntax-only -Wall -Wextra -Werror -Wno-psabi $(filter %.cpp,$(NATIVE)) \
		-isystem "$$($(BIN)/python -c "import sysconfig; print(sysconfig.get_path('include'))")"

lint-page: .venv/has-dependencies node_modules
	$(BIN)/djlint --lint src/akpca/report/_templates src/akpca/_service/web/page
	node_modules/.bin/biome ci --error-on-warnings

docs: .venv/has-tools
	$(BIN)/python docs/build_reference.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-akpca: pyproject.toml setup.py $(NATIVE) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-service: pyproject.toml setup.py $(NATIVE) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[serve]"
	touch $@ .venv/has-akpca

# uv fetches and unpacks these hundred packages several times faster than pip.
.venv/has-dependencies: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python \
		--constraint constraints.txt --requirements pyproject.toml --extra dev
	touch $@

.venv/has-tools: .venv/has-dependencies setup.py $(NATIVE)
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

# The linter for the pages' scripts and styles, and axe-core for their browser tests.
node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund
	touch $@
