# Each target sets up what it needs in .venv.
WANTED := python$(shell cat .python-version)
PYTHON ?= $(if $(shell command -v $(WANTED)),$(WANTED),python3)
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
PYTEST := -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-oldest gpu lint setup setup-dev

demo: setup
	$(BIN)/mmmot demo --out out/demo

test: setup-dev
	$(BIN)/python $(PYTEST) $(ARGS)

# Humble's Python 3.10 and NumPy 1.21, without ROS. Give PYTHON=python3.10.
test-oldest:
	$(PYTHON) -m venv $(VENV)-oldest
	touch $(VENV)-oldest/COLCON_IGNORE
	$(VENV)-oldest/bin/pip install --quiet --requirement requirements-oldest.txt --editable .
	$(VENV)-oldest/bin/pip install --quiet --no-deps trackeval
	$(VENV)-oldest/bin/python $(PYTEST) $(ARGS)

# Needs no ROS and no data. It uses python3 as it is, since that holds the torch for your GPU.
gpu: PYTHON = python3
gpu:
	$(PYTHON) -c 'from mmmot_ros import Config, Pipeline; Pipeline(Config(device="cuda"))'
	$(PYTHON) -m pytest test/test_gpu.py
	PYTHONPATH=.:$$PYTHONPATH $(PYTHON) benchmarks/gpu.py

lint: setup-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(VENV)/.package
setup-dev: $(VENV)/.messages

$(VENV)/.package: setup.py
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info >= (3, 15))' || { echo \
		"Install $(WANTED): Open3D, ONNX Runtime and rclpy have no build for later ones"; false; }
	sh tools/system_packages.sh python3-venv libusb-1.0-0 libegl1 libgl1 libglib2.0-0 libgomp1
	$(PYTHON) -m venv $(VENV)
	touch $(VENV)/COLCON_IGNORE
	$(PIP) --editable '.[all]'
	touch $@

$(VENV)/.dev: $(VENV)/.package requirements-dev.txt
	sh tools/system_packages.sh cmake g++ python3-dev
	$(PIP) --requirement requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-deps nuscenes-devkit==1.2.0
	touch $@

$(VENV)/.messages: $(VENV)/.dev tools/build_messages.py mmmot_ros/messages/definitions.py
	$(BIN)/python tools/build_messages.py
	touch $@
