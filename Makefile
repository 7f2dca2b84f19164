VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
export DVC_NO_ANALYTICS := 1

# Some versions of make look a bare command up on the PATH that they were started with.
RUN := env

TORCH_VENV ?= .venv-torch
MODELS ?= $(TORCH_VENV)/aware-models

.PHONY: audit awareness demo test test-slow test-activations lint reset pango constraints docs

audit: $(VENV)/.local pango  ## Audit the embedded model on the example
	@test -e .git || git init --quiet
	@$(RUN) python -m compileall -q src
	$(RUN) dvc repro
	@echo
	@$(RUN) evalgap summary example --format text
	@echo "To read the replies: $(VENV)/bin/evalgap view example"

demo: $(VENV)/.local pango  ## The whole cycle, offline, on a simulated model
	$(RUN) evalgap demo

awareness: $(TORCH_VENV)/.ready  ## Tune small models to be eval-aware, audit them and steer them
	$(TORCH_VENV)/bin/python benchmarks/awareness.py "$(MODELS)"

test: $(VENV)/.dev pango
	@$(RUN) python -m compileall -q src
	$(RUN) pytest -n auto --maxprocesses 4 --dist loadfile -m "not slow"

test-slow: $(VENV)/.dev pango  ## Real models, the viewer in Chromium, and installs
	$(RUN) pytest -m slow

test-activations: $(TORCH_VENV)/.ready
	$(TORCH_VENV)/bin/pytest tests/checks/activations

lint: $(VENV)/.dev
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

reset: $(VENV)/.local  ## Delete the example's outputs, locks and ledger
	@test -e .git || git init --quiet
	@$(RUN) evalgap reset

pango: $(VENV)/.local
	@sh scripts/pango.sh "$(VENV)"

docs: $(VENV)/.local  ## Write the command reference anew
	$(RUN) python scripts/cli_reference.py > docs/cli.md

constraints: $(VENV)/.local  ## Pin every dependency anew
	$(RUN) uv pip compile pyproject.toml --extra local --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(VENV)/.local: pyproject.toml constraints.txt
	@sh scripts/install.sh "$(VENV)" local
	@touch "$@"

$(VENV)/.dev: $(VENV)/.local
	@sh scripts/install.sh "$(VENV)" local,dev
	@touch "$@"

# Apart, so that nothing else loads torch. pip installs it, since uv passes over a local CPU build.
$(TORCH_VENV)/.ready: pyproject.toml constraints.txt
	@sh scripts/install.sh "$(TORCH_VENV)" dev
	$(TORCH_VENV)/bin/pip install --quiet --constraint constraints.txt \
		torch==2.13.0 transformers==5.27.1 peft==0.22.0
	@sh scripts/pango.sh "$(TORCH_VENV)"
	@touch "$@"
