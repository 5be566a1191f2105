# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all compiled lint docs

demo: .venv/has-akpca
	$(BIN)/akpca demo

# The workers fill the cores, and more threads in each would only spin against the others.
test: compiled
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(TESTS)

test-all:
	$(MAKE) test TESTS='-m "slow or not slow"'

# Once, and not in every worker.
compiled: .venv/has-tools
	$(BIN)/python -c "import akpca, numpy; akpca.AdaptiveKernelPCA(2, window=20).track(numpy.random.rand(60, 3))"

lint: .venv/has-tools node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/djlint --lint src/akpca/report/_templates
	node_modules/.bin/biome ci --error-on-warnings

docs: .venv/has-tools
	$(BIN)/python docs/build_reference.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-akpca: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	touch $@

# The linter for the report's script and style, and axe-core for its browser tests.
node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund
	touch $@
