# Each target installs what it needs under ~/.cache/aedile. Prerequisites: Rust, Python 3, micromamba.

# Every test step selects the whole workspace, so that cargo resolves the same features and builds once.
CARGO_TEST := cargo test --locked --workspace

.NOTPARALLEL:
.PHONY: help demo demo-embedded test lint test-unit test-embedded test-cluster test-packaged bench fuzz build cluster-possible

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 16

demo: ## Run an agent on a throwaway cluster; MODEL=FILE.gguf takes another model
	@e2e/demo/run.sh cluster $(if $(MODEL),"$(MODEL)")

demo-embedded: ## The same manifests in one process, with no cluster
	@e2e/demo/run.sh embedded $(if $(MODEL),"$(MODEL)")

test: cluster-possible lint test-unit test-embedded test-cluster ## Everything that CI runs

lint: ## rustfmt, clippy, shellcheck, helm lint, ruff and mypy
	e2e/lint.sh

test-unit: build ## The crates' own tests
	e2e/postgres.sh
	e2e/mcp/install.sh
	$(CARGO_TEST)

test-embedded: build ## The binary, without a cluster
	e2e/model/install.sh
	e2e/clients/install.sh
	e2e/console/install.sh
	e2e/console/browser.sh
	e2e/console/test.sh --install
	$(CARGO_TEST) --test embedded -- $(ONLY)

test-cluster: cluster-possible build ## The binary and the chart on two nodes; ONLY=WORD picks tests
	e2e/postgres.sh
	e2e/with-cluster.sh $(CARGO_TEST) --test cluster -- --test-threads 100 $(ONLY)

test-packaged: ## The demo from cargo install --git, the crates and the chart's archive; ONLY=git picks one
	e2e/packaged.sh $(ONLY)

bench: ## Time aedile beside its peers; ONLY=NAME picks benchmarks, and QUICK=1 is a short trial
	@e2e/bench/run.sh $(ONLY)

fuzz: ## Fuzz the parsers; ONLY=NAME picks targets, and EACH=SECONDS the time for one
	@e2e/fuzz/run.sh $(or $(EACH),40) $(ONLY)

build:
	@bash -c 'source e2e/lib.sh; check_prerequisites' make
	cargo build --locked --workspace --bins --tests

cluster-possible:
	@e2e/cluster/cluster.sh check
