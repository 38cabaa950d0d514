PYTHON ?= python3.11
BIN := .venv/bin
FOLDERS := $(filter-out api,$(patsubst %/__init__.py,%,$(wildcard */__init__.py)))

.PHONY: setup demo test test-blender43 bench gpu-check lint types docs linked system

setup: system .venv/.ready

demo: setup
	rm -rf build/demo build/demo-detected
	$(BIN)/primitivepose generate --n 6 --out build/demo
	$(BIN)/primitivepose detect build/demo --out build/demo-detected
	$(BIN)/primitivepose view build/demo --predicted build/demo-detected

test: setup lint types docs .venv-bpy5/.ready
	PRIMITIVEPOSE_TEST_BPY="$${PRIMITIVEPOSE_TEST_BPY:-$(CURDIR)/.venv-bpy5/bin/python}" \
	  OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# The add-on's window test in Blender 4.3, from Debian trixie. It needs root and 1.5 GB.
test-blender43: setup build/blender43/run-blender
	PRIMITIVEPOSE_TEST_WINDOW=$(CURDIR)/build/blender43/run-blender $(BIN)/pytest tests/blender_addon/test_window.py

build/blender43/run-blender:
	sh requirements/install-blender43.sh build/blender43

bench: setup
	@$(BIN)/python benchmarks/speed.py

gpu-check:
	@$(BIN)/python benchmarks/gpu_check.py

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: linked
	cd build/linked && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p primitivepose

docs: linked
	$(BIN)/python docs/site/assemble.py
	$(BIN)/python -m zensical build --clean --strict
	@echo "Open build/site/index.html"

# mypy and mkdocstrings find packages by folder name, so they are shown the folders under their installed names.
linked: .venv/.ready
	@rm -rf build/linked/primitivepose && mkdir -p build/linked/primitivepose
	@for file in api/*.py*; do ln -s ../../../$$file build/linked/primitivepose; done
	@for folder in $(FOLDERS); do ln -s ../../../$$folder build/linked/primitivepose; done

system:
	@sh requirements/install-system.sh

.venv/.ready: requirements/pinned.txt setup.cfg | system
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements/pinned.txt --editable '.[blender,exr,onnx,ray,rerun,ros,train,dev]'
	@touch $@

# A second Blender for the tests.
.venv-bpy5/.ready: requirements/bpy5.txt | system
	$(PYTHON) -m venv .venv-bpy5
	.venv-bpy5/bin/pip install --quiet --requirement requirements/bpy5.txt
	@touch $@
