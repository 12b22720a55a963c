# .python-version names the newest Python that onnxruntime is built for. A sourced ROS works only with the system's.
# PYENV_VERSION lets pyenv, where it is used, run another Python than that file names.
PYTHON_NEWEST ?= $(or $(shell command -v python$$(cat .python-version)),python3)
PYTHON ?= $(if $(ROS_DISTRO),PYENV_VERSION=system python3,$(PYTHON_NEWEST))
PYTHON_HUMBLE ?= PYENV_VERSION=3.10 python3.10
PYTHON_JAZZY ?= PYENV_VERSION=3.12 python3.12
PYTHON_BENCH ?= $(PYTHON_JAZZY)

# ROS's pytest plugins, which load by themselves where ROS is sourced, fail with a newer pytest than apt's.
export PYTEST_DISABLE_PLUGIN_AUTOLOAD = 1
export ORT_DISABLE_TELEMETRY = 1

MATRIX := test-humble test-jazzy test-newest
.PHONY: demo test lint boundscheck bench matrix $(MATRIX) .venv clean

demo: .venv
	.venv/bin/face-tracker demo

test: lint
	.venv/bin/python -m pytest

lint: .venv
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy face_tracker_ros

# numba's cache does not record whether bounds were checked, so these kernels get their own.
boundscheck: .venv
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/.boundscheck_cache .venv/bin/python -m pytest

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks.speed $(BENCH_OPTIONS)

matrix: $(MATRIX)

$(MATRIX): test-%: .venv-%/installed
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-$*/numba_cache .venv-$*/bin/python -m pytest

clean:
	rm -rf .venv .venv-* .*_cache .hypothesis *.egg-info build install log dist

.venv: .venv/installed

INPUTS := .python-version setup.py $(wildcard requirements/*.txt)

ifdef ROS_DISTRO
# The sourced ROS was compiled against the system's numpy, and its cv_bridge needs OpenCV 4.
# A new numba fails to import beside the system's old coverage.
VENV_FLAGS := --system-site-packages
ROS_REQUIREMENTS = "numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__[0])').*" \
	"opencv-python-headless<5" "coverage>=7.6.1"
else
ROS_REQUIREMENTS := -r requirements/ros_wheels.txt
endif

.venv/installed: $(INPUTS)
	$(PYTHON) -m venv --clear $(VENV_FLAGS) .venv
	.venv/bin/pip install --quiet -e . -r requirements/dev.txt $(ROS_REQUIREMENTS)
	.venv/bin/face-tracker warm-up
	touch $@

# $(call like_a_robot,python,name): a release's libraries, and the rest as docs/install.md has it.
define like_a_robot
$(1) -m venv --clear .venv-$(2)
.venv-$(2)/bin/pip install --quiet -r requirements/$(2).txt -r requirements/test.txt -r requirements/ros_wheels.txt
.venv-$(2)/bin/pip install --quiet --no-deps -r requirements/not_in_apt.txt -e .
touch $@
endef

.venv-humble/installed: $(INPUTS)
	$(call like_a_robot,$(PYTHON_HUMBLE),humble)

.venv-jazzy/installed: $(INPUTS)
	$(call like_a_robot,$(PYTHON_JAZZY),jazzy)

# As a pip user has it, with no ROS.
.venv-newest/installed: $(INPUTS)
	$(PYTHON_NEWEST) -m venv --clear .venv-newest
	.venv-newest/bin/pip install --quiet --upgrade --upgrade-strategy eager -e . -r requirements/test.txt
	touch $@

# MediaPipe needs numpy 1 and Python 3.12 at most. The ROS wheels are for the node that benchmarks build around it.
.venv-bench/installed: $(INPUTS)
	$(PYTHON_BENCH) -m venv --clear .venv-bench
	.venv-bench/bin/pip install --quiet -e . -r requirements/test.txt -r requirements/bench.txt -r requirements/ros_wheels.txt
	touch $@
