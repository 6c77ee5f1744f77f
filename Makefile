PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PEER := .venv/avalanche
PACKAGES := python -c "import site; print(site.getsitepackages()[0])"

.PHONY: setup test demo docs bench gpu-check

setup: .venv/installed

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --quiet --numprocesses 2

demo: setup
	$(BIN)/atari-cl run demo --agent finetune --out runs/demo/finetune
	$(BIN)/atari-cl run demo --agent ewc --out runs/demo/ewc
	$(BIN)/atari-cl report runs/demo --out runs/demo/report

docs: setup
	$(BIN)/python docs/redraw.py

bench: setup $(PEER)/installed
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/agent_speed.py
	$(BIN)/python benchmarks/scaling.py
	$(PEER)/bin/python benchmarks/beside_avalanche.py

# Avalanche gets an environment of its own, which borrows ours so that both use one torch.
$(PEER)/installed: .venv/installed
	$(PYTHON) -m venv $(PEER)
	echo "import site; site.addsitedir('$$($(BIN)/$(PACKAGES))')" > "$$($(PEER)/bin/$(PACKAGES))/ours.pth"
	$(PEER)/bin/pip install --quiet avalanche-lib
	touch $@

gpu-check: setup
	$(BIN)/atari-cl gpu-check
