PIP = -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: site install test coverage golden lint bench browser smoke clients

# A .venv whose Python is missing or of another version is recreated, whatever its modification time.
ifeq ($(shell .venv/bin/python -V 2>/dev/null | grep -F "Python $$(cat .python-version)."),)
.PHONY: .venv/installed
endif

site: .venv/installed
	.venv/bin/runshelf build

install:
	sh scripts/python.sh install

test: .venv/dev node_modules/installed browser
	.venv/bin/pytest -n auto -q

coverage: .venv/dev node_modules/installed browser
	.venv/bin/pytest -n auto -q --cov --cov-report term --cov-report html:build/coverage

golden: .venv/dev
	UPDATE_GOLDEN=1 .venv/bin/pytest -q tests/integration/test_golden_pages.py

lint: .venv/dev .venv-imports/installed node_modules/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict generator
	.venv-imports/bin/lint-imports --no-cache
	node_modules/.bin/tsc -p .

# LOGS, AGENTS and ENTIRE name real input: see docs/performance.md.
bench: .venv/dev browser
	.venv/bin/python -m benchmarks $(if $(LOGS),--logs $(LOGS)) $(if $(AGENTS),--agents $(AGENTS)) \
	  $(addprefix --entire ,$(ENTIRE)) $(ONLY)

# It downloads the current agents from npm. ONLY names some of them: claude-code, codex or gemini.
clients: .venv/installed
	.venv/bin/python -m scripts.clients $(ONLY)

# It needs geckodriver and, on Debian, the packages firefox-esr, webkit2gtk-driver, xvfb and xauth.
smoke: .venv/dev
	xvfb-run -a .venv/bin/pytest -q tests/smoke/test_*.py

browser: .venv/dev
	@if command -v chromium || command -v chromium-browser || command -v google-chrome; then :; \
	elif [ "$$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release; then \
	  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends chromium fonts-dejavu-core; \
	else .venv/bin/playwright install chromium; fi

.venv/installed: pyproject.toml constraints.txt
	sh scripts/python.sh venv
	.venv/bin/python $(PIP) --editable .
	touch $@

.venv/dev: .venv/installed
	.venv/bin/python $(PIP) --editable '.[dev]'
	touch $@

# import-linter depends on rich, which requires Pygments 2, so it has an environment of its own.
.venv-imports/installed: constraints-imports.txt .venv/installed
	.venv/bin/python -m venv --clear --without-pip .venv-imports
	.venv/bin/python -m pip --python .venv-imports install --quiet --disable-pip-version-check \
	  --constraint constraints-imports.txt import-linter
	touch $@

node_modules/installed: package.json
	npm install --no-package-lock --no-audit --no-fund
	touch $@
