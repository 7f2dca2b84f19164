#!/bin/sh
# Usage: pango.sh VENV. Installs Pango, which the PDF needs, if that takes no password.
set -u
venv=$1

found() { "$venv/bin/python" -c 'import weasyprint' >/dev/null 2>&1; }
has() { command -v "$1" >/dev/null 2>&1; }

found && exit 0

sudo=sudo
if has apt-get; then
    install='apt-get update -qq && apt-get install -y -qq libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0'
elif has dnf; then
    install='dnf install -y pango'
elif has pacman; then
    install='pacman -S --noconfirm pango'
elif has apk; then
    install='apk add pango'
elif has brew; then
    install='brew install pango' sudo=
else
    echo "The PDF needs Pango. Install it with your package manager, then run make again." >&2
    exit 3
fi

export DEBIAN_FRONTEND=noninteractive
if [ "$(id -u)" = 0 ] || [ -z "$sudo" ]; then
    echo "Installing Pango: $install" >&2
    sh -c "$install" >&2
elif has sudo && sudo -n true 2>/dev/null; then
    echo "Installing Pango: sudo sh -c '$install'" >&2
    sudo -n sh -c "$install" >&2
fi

found && exit 0
echo "The PDF needs Pango. Install it, then run make again:" >&2
echo "    ${sudo:+sudo }sh -c '$install'" >&2
exit 3
