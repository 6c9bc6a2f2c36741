PYTHON ?= python3
BIN := .venv/bin
OUT_DEMO := runs/demo-$(shell date +%Y-%m-%d_%H-%M-%S)

.PHONY: demo test test-slow lint bench reproduce-table4

# Paths reach the shell through the environment, so that spaces and quotes in them stay text.
export PAPER BUDGET DATA DEVICES SEEDS WANDB OUT

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/installed

demo: .venv/installed
	$(BIN)/lliediff train experiment=demo output_dir=$(OUT_DEMO)
	@echo "The dark inputs themselves, for comparison:"
	$(BIN)/lliediff score $(OUT_DEMO)/inputs --reference $(OUT_DEMO)/references --metrics psnr,ssim
	$(BIN)/lliediff report $(OUT_DEMO) -o $(OUT_DEMO)/report.html
	@echo "Before and after: $(OUT_DEMO)/before_after.png"

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 -m "not slow"

test-slow: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python experiments/benchmarks/run.py $(SUITES)

reproduce-table4: .venv/installed
	@$(BIN)/lliediff reproduce table4 $(if $(PAPER),--paper "$$PAPER") $(if $(BUDGET),--budget "$$BUDGET") \
	  $(if $(DATA),--data "$$DATA") $(if $(DEVICES),--devices "$$DEVICES") $(if $(SEEDS),--seeds "$$SEEDS") \
	  $(if $(WANDB),--wandb "$$WANDB") $(if $(OUT),--out "$$OUT") $(ARGS)
