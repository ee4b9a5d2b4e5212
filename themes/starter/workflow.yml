# Publishes the archive on GitHub Pages. In the repository's settings, set Pages > Source to "GitHub Actions".
name: Publish the archive

on:
  push:
  workflow_dispatch:

permissions: {}

# Runs of one branch are queued, and each builds the branch's tip, so the last deployment has every commit.
concurrency:
  group: runshelf-${{ github.ref }}
  cancel-in-progress: false

jobs:
  build:
    if: github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.ref_name }}
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      # A Pages site is public even if its repository is private, and a public repository shows its content to everyone.
      - name: Check the visibility
        working-directory: __DIRECTORY__
        env:
          IS_PRIVATE: ${{ github.event.repository.private }}
        run: |
          encrypt=$(python -c '
          import pathlib, tomllib
          config = pathlib.Path("site.toml")
          settings = tomllib.loads(config.read_text("utf-8-sig")) if config.exists() else {}
          print(str(settings.get("encrypt", "unset")).lower())
          ')
          if [ "$IS_PRIVATE" != false ] && [ "$encrypt" = unset ]; then
            echo "::error::This repository is private, but its Pages site would be public." \
              "Run 'runshelf init --encrypt', or set 'encrypt = false' in site.toml to accept a public site."
            exit 1
          fi
          if [ "$IS_PRIVATE" = false ] && [ "$encrypt" = true ] && [ -e __CONTENT__ ]; then
            echo "::error::site.toml sets 'encrypt = true', but this repository is public, so everyone can read its" \
              "content directory. Make the repository private, or push only the encrypted output to a public one."
            exit 1
          fi
      - name: Install Runshelf
        env:
          RUNSHELF_SOURCE: __SOURCE__
        run: python -m pip install "$RUNSHELF_SOURCE"
      # The last run's pages and cache are kept outside the checkout, so that they contain only what Runshelf wrote.
      # The build removes each page whose session was deleted or excluded since.
      - uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/runshelf
          key: runshelf-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: runshelf-
      - name: Screen, build and check
        working-directory: __DIRECTORY__
        env:
          RUNSHELF_PASSPHRASE: ${{ secrets.RUNSHELF_PASSPHRASE }}
        run: |
          export RUNSHELF_CACHE_DIR="$RUNNER_TEMP/runshelf/cache"
          runshelf screen --check __CONTENT__
          runshelf build -o "$RUNNER_TEMP/runshelf/public"
          runshelf check "$RUNNER_TEMP/runshelf/public"
      - uses: actions/cache/save@v6
        with:
          path: ${{ runner.temp }}/runshelf
          key: runshelf-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-pages-artifact@v5
        with:
          path: ${{ runner.temp }}/runshelf/public

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
