PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: install demo test

install: .venv/installed

demo: install
	$(BIN)/python -m poikeras.fit --task poi --fusion gated_xatt
	@run=$$(ls -td runs/poi-gated_xatt* | head -n 1); \
	for text in "best ramen I have had all year" "delayed again, stuck at gate 12"; do \
	    printf '\n$$ poikeras predict %s --text "%s"\n' "$$run" "$$text"; \
	    $(BIN)/poikeras predict "$$run" --text "$$text" || exit; \
	done

# uv leaves compiling to the first import. Without a cache, every test process would repeat it.
test: export PYTHONDONTWRITEBYTECODE :=
test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.py constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

# uv installs in a quarter of pip's time.
.venv/installed-for-tests: setup.py constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt --editable '.[test]'
	PIP_CONSTRAINT=constraints.txt $(BIN)/python tools/install_gensim.py
	touch $@
