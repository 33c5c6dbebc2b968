# Each target sets up what it needs: a virtual environment in .venv, and Redis if none is on PATH.
export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.tools/bin:$(PATH)
PIP := .venv/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: run demo test lint bench up redis

run: .venv/.run redis  ## Start the service. Options: make run ARGS="--port 9000"
	@exec .venv/bin/upperhand serve $(ARGS)

demo: .venv/.run redis  ## Watch it learn, on throwaway data and a free port
	@exec .venv/bin/upperhand demo --port 0 $(ARGS)

test: .venv/.test redis
	.venv/bin/pytest -q -n 2 --dist loadfile $(ARGS)

lint: .venv/.test
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	@sh deploy/setup.sh luacheck
	luacheck --quiet service benchmarks

bench: .venv/.test redis  ## Compare with a textbook service
	@sh deploy/setup.sh wrk
	.venv/bin/python -m benchmarks.service $(ARGS)

up:  ## Generate keys into .env, once, and start the containers. TOPOLOGY=cluster, sentinel or single
	@sh deploy/keys.sh $(TOPOLOGY)
	docker compose up --detach --build

redis: | .venv/bin/pip
	@sh deploy/setup.sh redis

.venv/bin/pip:
	@sh deploy/setup.sh venv

.venv/.run: pyproject.toml constraints.txt | .venv/bin/pip
	@echo "Installing Upperhand and its libraries into .venv"
	@$(PIP) -e . && touch $@

.venv/.test: pyproject.toml constraints.txt | .venv/bin/pip
	@echo "Installing Upperhand and the test tools into .venv"
	@$(PIP) -e ".[test,lint]" && touch $@ .venv/.run
