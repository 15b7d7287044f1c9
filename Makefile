BASE_PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTHON := $(BIN)/python
DEMO_MODEL := build/cooking.model

.PHONY: demo test lint docs bench compile signatures programs servers gitea wordpress

demo: $(VENV)/.installed
	@mkdir -p $(dir $(DEMO_MODEL))
	$(BIN)/tagwright train examples/cooking.jsonl -o $(DEMO_MODEL)
	$(BIN)/tagwright suggest $(DEMO_MODEL) "My sourdough loaf is flat and will not rise" -k 3
	$(BIN)/tagwright suggest $(DEMO_MODEL) "Is week-old chicken from the fridge safe to eat?" -k 3

test:
	@$(MAKE) --no-print-directory --jobs 3 programs gitea lint docs compile
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

# Otherwise each test process would compile the common kernels for itself.
compile: $(VENV)/.installed-dev
	$(PYTHON) -c 'import tagwright; tagwright.train("examples/cooking.jsonl").suggest("bread")'

signatures: $(VENV)/.installed
	$(PYTHON) -m tests.kernels.signatures > src/tagwright/kernels/precompile.jsonl

# The pages' tests need Chromium and Firefox, and those of keywords exiftool. They are installed only for root with apt.
programs:
	@{ { command -v chromium || command -v chromium-browser || command -v google-chrome; } \
		&& { command -v firefox-esr || command -v firefox; } && command -v exiftool; } >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null \
		&& echo "Installing Chromium, Firefox and exiftool with apt-get" \
		&& apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends chromium firefox-esr libimage-exiftool-perl >/dev/null; } \
	|| echo "Some tests will be skipped; install Chromium, Firefox and exiftool to run them."

servers: gitea wordpress $(VENV)/.installed
	$(PYTHON) -m tests.servers

gitea:
	@[ -x build/gitea/bin/gitea ] || command -v gitea >/dev/null \
	|| { command -v micromamba >/dev/null && echo "Installing Gitea in build/gitea with micromamba" \
		&& micromamba create --yes --quiet --prefix "$(CURDIR)/build/gitea" --override-channels --channel conda-forge gitea git actionlint; } \
	|| echo "Gitea's tests will be skipped; install micromamba or Gitea to run them."

# WordPress is only unpacked, and MariaDB comes without its service: the full packages would start Apache and a database.
wordpress:
	@{ command -v php && PATH="$$PATH:/usr/sbin" command -v mariadbd && php -m | grep mysqli; } >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null && echo "Installing PHP and MariaDB with apt-get" \
		&& apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends php-cli php-mysql php-mbstring php-xml mariadb-server-core >/dev/null; } \
	|| echo "WordPress's tests will be skipped; install php-cli, php-mysql and mariadb-server-core to run them."
	@[ -d build/wordpress/usr ] || [ -d /usr/share/wordpress ] \
	|| { echo "Unpacking Debian's WordPress in build/wordpress" && mkdir -p build/wordpress && cd build/wordpress \
		&& apt-get download -qq wordpress && dpkg-deb --extract wordpress_*.deb . && rm wordpress_*.deb; } \
	|| echo "WordPress's tests will be skipped; they need Debian's wordpress package."

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --quiet

bench: $(VENV)/.installed
	$(PYTHON) -m benchmarks $(ARGS)

$(PYTHON):
	@$(BASE_PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tagwright needs Python 3.11 or later; name one, as in: make BASE_PYTHON=python3.12")'
	$(BASE_PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

# pip learned --group in 25.1.
$(VENV)/.installed-dev: $(VENV)/.installed
	$(PYTHON) -m pip install --quiet --disable-pip-version-check "pip>=25.1"
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --group dev
	@touch $@
