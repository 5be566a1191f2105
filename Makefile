# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(wildcard src/akpca/_core/native/*.h src/akpca/_core/native/*.cpp)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: demo test test-all lint sanitize docs

demo: .venv/has-akpca
	$(BIN)/akpca demo

# The workers fill the cores, and more threads in each would only spin against the others.
test: .venv/has-tools
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(TESTS)

test-all:
	$(MAKE) test TESTS='-m "slow or not slow"'

# The extension's tests, on a copy that is built with ASan and UBSan.
sanitize: .venv/has-tools
	rm -rf build/sanitized
	CFLAGS="$(SANITIZE)" CXXFLAGS="$(SANITIZE)" LDFLAGS="$(SANITIZE)" \
		$(BIN)/python setup.py --quiet build --build-base build/sanitized --build-lib build/sanitized/lib
	PYTHONPATH=build/sanitized/lib CI=true ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$(c++ -print-file-name=libasan.so) $$(c++ -print-file-name=libstdc++.so)" \
		$(BIN)/pytest -q tests/core/test_native.py tests/core/test_stages.py

lint: .venv/has-tools node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)
	c++ -std=c++17 -fsyntax-only -Wall -Wextra -Werror -Wno-psabi $(filter %.cpp,$(NATIVE)) \
		-isystem "$$($(BIN)/python -c "import sysconfig; print(sysconfig.get_path('include'))")"
	$(BIN)/lint-imports --no-cache
	$(BIN)/djlint --lint src/akpca/report/_templates
	node_modules/.bin/biome ci --error-on-warnings

docs: .venv/has-tools
	$(BIN)/python docs/build_reference.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-akpca: pyproject.toml setup.py $(NATIVE) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-tools: pyproject.toml setup.py constraints.txt $(NATIVE) | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	touch $@

# The linter for the report's script and style, and axe-core for its browser tests.
node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund
	touch $@
