PYTHON ?= python3
BENCHMARKS ?= demo run monitor continual explorer svm cohort holter finetune
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: demo install test test-cluster test-slow test-release lint bench

demo: install
	.venv/bin/snakemake --cores all

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[dev]"
	.venv/bin/python -m compileall -q src
	touch $@

test: install
	.venv/bin/python -m compileall -q src
	.venv/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-cluster: install
	tests/cluster/with-slurm .venv/bin/python -m pytest -m cluster tests/cluster

test-slow: install
	.venv/bin/python -m pytest -m slow --numprocesses 2

test-release: install
	.venv/bin/python -m pytest -m release tests/release

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: install
	status=0; for name in $(BENCHMARKS); do .venv/bin/python benchmarks/$$name.py || status=1; done; \
	exit $$status
