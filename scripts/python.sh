#!/bin/sh
# Finds the Python that .python-version names, or has uv download it, and sets Runshelf up with it.
#
#   scripts/python.sh venv       make .venv, in place of one that has another Python
#   scripts/python.sh install    install the `runshelf` command for this user
#
# PYTHON names an interpreter to try first.
set -eu
cd "$(dirname "$0")/.."
read -r version <.python-version

fail() {
  echo "error: $1. Runshelf needs Python $version: put python$version on PATH, or name it in PYTHON, and try again." >&2
  exit 1
}

# Prints the path of the interpreter $1 if it has the required version.
print_if_matching() {
  "$1" -c 'import sys; print(sys.executable) if "%d.%d" % sys.version_info[:2] == sys.argv[1] else sys.exit(1)' \
    "$version" 2>/dev/null
}

find_python() {
  print_if_matching "${PYTHON:-python$version}" || print_if_matching "python$version" || print_if_matching python3
}

# Sets $uv to the uv on PATH, or else to a copy in build/uv.
get_uv() {
  uv=$(command -v uv) && return
  uv_directory=$PWD/build/uv
  uv=$uv_directory/bin/uv
  [ -x "$uv" ] && return
  echo "Installing uv in build/uv" >&2
  # In this directory, version managers such as pyenv would look for the version that may be missing.
  (cd / && "${python:-python3}" -m venv --clear "$uv_directory") &&
    "$uv_directory/bin/python" -m pip install --quiet --disable-pip-version-check --only-binary :all: uv ||
    fail "uv could not be installed"
}

get_python() {
  python=$(find_python) && return
  get_uv
  python=$("$uv" python find --system --no-project "$version" 2>/dev/null) && return
  "$uv" python install --no-bin "$version" || fail "uv could not download Python"
  python=$("$uv" python find --system --no-project "$version")
}

case ${1:-} in
venv)
  print_if_matching .venv/bin/python >/dev/null && .venv/bin/python -c 'import pip' 2>/dev/null && exit
  # An active .venv is first on PATH, so it is deleted before Python is looked up.
  rm -rf .venv
  get_python
  # Debian keeps the venv module in a package of its own.
  "$python" -m venv .venv || { get_uv && "$uv" venv --quiet --clear --seed --python "$python" .venv; }
  ;;
install)
  get_python
  get_uv
  "$uv" tool install --python "$python" --constraints constraints.txt --reinstall-package runshelf .
  ;;
*)
  echo "usage: $0 venv|install" >&2
  exit 2
  ;;
esac
