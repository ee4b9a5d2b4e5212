# The hooks use the tools that the Makefile installs, so they run the same versions as CI.
repos:
  - repo: local
    hooks:
      - id: format
        name: ruff format
        entry: .venv/bin/ruff format
        language: unsupported
        types: [python]
      - id: lint
        name: make lint
        entry: make lint
        language: unsupported
        pass_filenames: false
        files: \.(py|js|toml)$
