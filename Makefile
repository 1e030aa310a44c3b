ifeq ($(OS),Windows_NT)
PYTHON ?= py
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
PRINTED := table31 table32 model36 bh2001 table1 table2 selectors-quick

.PHONY: reproduce reference test lint bench real

reproduce: .venv/has-kcde
	$(BIN)/kcde run --fresh $(PRINTED:%=configs/%.yaml)
	$(BIN)/kcde report --replication 0 $(PRINTED:%=results/%)
	$(BIN)/kcde compare $(PRINTED:%=results/%)

reference: reproduce
	rm -rf results/reference
	for study in $(PRINTED); do \
	  mkdir -p results/reference/$$study && \
	  cp results/$$study/table.txt results/$$study/summary.csv results/reference/$$study || exit; \
	done
	cp results/table31/figure-ise.png results/table31/figure-time.png results/reference/table31
	cp results/selectors-quick/figure-boxes.png results/reference/selectors-quick

test: .venv/has-test
	$(BIN)/pytest -q -n 2

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/has-test .venv/has-bench
	$(BIN)/python -m tests.benchmarks.peers
	$(BIN)/python -m tests.benchmarks.tables $(TABLES)

real: .venv/has-bench
	$(BIN)/python -m tests.benchmarks.real_pairs

.venv/has-kcde: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/has-%: .venv/has-kcde
	$(BIN)/pip install -q -e '.[$*]'
	touch $@
