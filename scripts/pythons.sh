#!/bin/sh
# Prints the supported Pythons on this machine, a line each: minor version, then path.
for python in python3 python python3.14 python3.13 python3.12 python3.11 \
    "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[1234]*/bin/python; do
    "$python" -c '
import sys
if (3, 11) <= sys.version_info < (3, 15):
    print(sys.version_info.minor, sys.executable)
' 2>/dev/null
done
exit 0
