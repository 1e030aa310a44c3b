PYTHON ?= python3
BIN := .venv/bin
PRINTED := table31 table32 model36 table1 table2 selectors-quick

.PHONY: reproduce test lint bench

reproduce: .venv/has-kcde
	$(BIN)/kcde run --fresh $(PRINTED:%=configs/%.yaml)
	$(BIN)/kcde report $(PRINTED:%=results/%)
	$(BIN)/kcde compare $(PRINTED:%=results/%)

test: .venv/has-test
	$(BIN)/pytest -q -n 2

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/has-test
	$(BIN)/python -m tests.benchmarks.peers

.venv/has-kcde: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/has-%: .venv/has-kcde
	$(BIN)/pip install -q -e '.[$*]'
	touch $@
