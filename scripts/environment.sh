# Sourced by the other scripts. `make_environment FOLDER REQUIREMENT` sets BIN.

find_python() {
  for name in "${PYTHON:-}" python3 python python3.14 python3.13 python3.12 python3.11; do
    if [ -n "$name" ] && "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  echo "greenloop needs Python 3.11 or later. Install it, or set PYTHON to its path." >&2
  return 1
}

make_environment() {
  if [ ! -f "$1/pyvenv.cfg" ]; then
    local python
    python=$(find_python)
    "$python" -m venv "$1"
  fi
  BIN="$PWD/$1/bin"
  [ -d "$BIN" ] || BIN="$PWD/$1/Scripts"
  if ! cmp -s pyproject.toml "$1/installed.toml"; then
    echo "Installing into $1 ..." >&2
    "$BIN/python" -m pip install --quiet --disable-pip-version-check --editable "$2"
    cp pyproject.toml "$1/installed.toml"
  fi
}
