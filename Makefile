PYTHON ?= python3
BIN := .venv/bin
export DO_NOT_TRACK := 1
export PREFECT_SERVER_ANALYTICS_ENABLED := false

.PHONY: install demo test test-all lint bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/vertiscale demo demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow" --durations 15

test-all: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers get environments of their own. R comes from conda-forge, through micromamba.
RELEASED := 811789b
PEERS := --python .peers/python/bin/python

.peers/installed: | install
	micromamba create --yes --quiet --prefix $(CURDIR)/.peers/r --channel conda-forge r-mirt
	$(PYTHON) -m venv .peers/python
	$(BIN)/uv pip install --quiet --python .peers/python/bin/python --compile-bytecode mirt pandas
	git archive --prefix released/ $(RELEASED) | tar -x -C .peers
	touch $@

bench: .peers/installed
	$(BIN)/python -m benchmarks.processes --released .peers/released $(PEERS)
	$(BIN)/python -m benchmarks.speed --rscript .peers/r/bin/Rscript $(PEERS)
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.late_student
