# `make demo` and `make test` set up everything they need in a local virtual environment.
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check

# The tests need the Python of .python-version, for ONNX Runtime. The demo prefers it, and takes any newer one.
WANTED := $(strip $(shell cat .python-version))
release = $(shell $(1) -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null)
is_wanted = $(filter $(WANTED),$(call release,$(1)))
is_recent = $(shell $(1) -c 'import sys; sys.version_info >= tuple(map(int, "$(WANTED)".split("."))) and print(1)' 2>/dev/null)
first = $(firstword $(foreach python,$(CANDIDATES),$(if $(call $(1),$(python)),$(python))))

# pyenv's shims obey .python-version, and fail if that Python is absent, so its own folders are searched too.
CANDIDATES := $(or $(PYTHON),python$(WANTED) python3 python3.15 python $(BIN)/python \
	$(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.1[4-9]*/bin/python3))
CHOSEN := $(or $(call first,is_wanted),$(call first,is_recent))
RELEASE := $(if $(CHOSEN),$(call release,$(CHOSEN)))

ifneq ($(filter test lint docs,$(MAKECMDGOALS)),)
ifneq ($(RELEASE),$(WANTED))
$(error Install Python $(WANTED), which the tests need for ONNX Runtime, or set PYTHON to its path)
endif
endif
ifeq ($(RELEASE),)
$(error Install Python $(WANTED) or newer, or set PYTHON to its path)
endif

.PHONY: demo test lint docs stale

demo: $(VENV)/.installed
	$(BIN)/python -m experiments.demo

test: lint
	OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist worksteal

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports

# An environment that another Python made, or whose Python is gone, is built again.
$(VENV)/pyvenv.cfg: $(if $(filter $(RELEASE),$(call release,$(BIN)/python)),,stale)
	$(CHOSEN) -m venv $(if $(wildcard $@),--clear) $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.installed: pyproject.toml $(VENV)/pyvenv.cfg
	$(PIP) install -e .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(PIP) install -e ".[dev]"
	$(PIP) install --no-deps pyfuzzylite
	touch $@
