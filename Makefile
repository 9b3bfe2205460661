PYTHON ?= python3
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

test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

.venv/installed: setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-for-tests: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[test]'
	touch $@
