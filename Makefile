PYTHON ?= python3
SEEDS ?= 2000
ESTATES ?= 500
REPLACEMENTS ?= 500
BIN := .venv/bin
# Without bytecode, each of the many processes that the tests start would compile botocore again.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test test-e2e test-kind simulate bench lint reference setup clean

demo: setup
	$(BIN)/undrift demo

test: setup
	$(BIN)/pytest -n 2 --dist loadgroup --ignore tests/e2e

# More workers than cores, because these tests spend much of their time waiting.
test-e2e: setup
	$(BIN)/pytest -n 3 --dist loadgroup tests/e2e

test-kind: setup
	$(BIN)/pytest -n 2 --dist loadgroup -m "long or not long" --kind $(KIND) --ignore tests/e2e

simulate: setup
ifdef SEED
	$(BIN)/python -m tests.simulation --replay $(SEED) --kind "$(KIND)"
else ifdef ESTATE
	$(BIN)/python -m tests.simulation --replay-estate $(ESTATE)
else ifdef REPLACEMENT
	$(BIN)/python -m tests.simulation --replay-replacement $(REPLACEMENT)
else ifdef KIND
	$(BIN)/python -m tests.simulation --kind $(KIND) --seeds $(SEEDS) --estates 0 --replacements 0
else
	$(BIN)/pytest -n 2 -m "long or not long" tests/contract
	$(BIN)/pytest -n 2 --dist loadgroup -m long tests/e2e
	$(BIN)/python -m tests.simulation --seeds $(SEEDS) --estates $(ESTATES) --replacements $(REPLACEMENTS) \
		$(if $(FIRST),--first $(FIRST))
endif

bench: setup
	$(BIN)/python -m benchmarks $(PARTS) $(if $(TOFU),--tofu $(TOFU)) $(if $(CUSTODIAN),--custodian $(CUSTODIAN)) \
		$(if $(BEFORE),--before $(BEFORE))

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	CDK_OUTDIR=cdk.out $(BIN)/python app.py

reference: setup
	$(BIN)/python -m undrift_cli.render.reference docs/reference/fields

setup: .venv/.ready

.venv/.ready: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "undrift needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -r requirements.txt
	npm install --global --prefix .venv --no-audit --no-fund asl-validator@4.0.0 \
		aws-cdk@$$($(BIN)/python -c 'from undrift_sandbox.cdk import CLI_VERSION; print(CLI_VERSION)')
	touch $@

clean:
	rm -rf .venv cdk.out dist
