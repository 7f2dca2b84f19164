#!/bin/sh
# Usage: install.sh VENV EXTRAS. Installs evalgap at the pinned versions. PYTHON picks the Python.
set -eu
venv=$1
extras=$2

if [ ! -x "$venv/bin/pip" ]; then
    python=${PYTHON:-$(sh scripts/pythons.sh | head -n 1 | cut -d ' ' -f 2-)}
    if [ -z "$python" ]; then
        echo "evalgap needs Python 3.11 to 3.14. Install one, or name it in PYTHON." >&2
        exit 2
    fi
    if ! "$python" -m venv "$venv"; then
        echo "Python cannot make a virtualenv. On Debian or Ubuntu: apt-get install python3-venv" >&2
        exit 3
    fi
fi

echo "Installing evalgap[$extras] in $venv" >&2
"$venv/bin/pip" install --quiet --disable-pip-version-check uv
# uv is many times faster, but only pip knows a mirror that is set in pip's own configuration.
"$venv/bin/uv" pip install --quiet --compile-bytecode --python "$venv/bin/python" \
    --constraint constraints.txt --editable ".[$extras]" ||
    "$venv/bin/pip" install --quiet --constraint constraints.txt --editable ".[$extras]"
