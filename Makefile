PYTHON ?= python3
BIN := .venv/bin

QUICK := acquisition answers data gp integrations discrepancy/test_pairs.py export/test_form.py export/test_tables.py \
	fields/test_files.py optimization/test_optimization.py report/test_report.py solvers/test_command.py \
	study/test_store.py study/test_study.py study/test_telling.py surrogate/test_file.py surrogate/test_model.py

.PHONY: demo test quick lint oldest solvers tables bench

demo: .venv/.has-core
	$(BIN)/lofty demo

# Hundreds of tests start the command, which would compile it each time where Python may not save that work.
test: .venv/.has-test
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 2 --dist loadfile

quick: .venv/.has-test
	$(BIN)/pytest -n 2 --dist loadfile $(addprefix tests/,$(QUICK))

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

oldest: .venv/.has-lint
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/check_lower_bounds.sh

solvers: .venv/.has-aero
	scripts/install_solvers.sh $(SOLVERS)

tables: solvers
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/record_tables.sh

bench: .venv/.has-bench
	$(BIN)/python benchmarks/accuracy.py
	$(BIN)/python benchmarks/matrices.py
	$(BIN)/python benchmarks/calibration.py
	$(BIN)/python benchmarks/knowledge.py
	$(BIN)/python benchmarks/transfer.py
	$(BIN)/python benchmarks/answers.py
	$(BIN)/python benchmarks/robust.py
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/search.py
	$(BIN)/python benchmarks/drag_at_lift.py
	$(BIN)/python benchmarks/useless.py
	$(BIN)/python benchmarks/scatter.py
	$(BIN)/python benchmarks/fields.py
	$(BIN)/python benchmarks/export.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Each stamp stands for an install of lofty with that extra.
.PRECIOUS: .venv/.has-%
.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	touch $@
