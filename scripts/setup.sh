#!/bin/sh
# What the Makefile needs from the machine. Each part says what it installs.
#   setup.sh venv DIR PYTHON    make the virtual environment
#   setup.sh prolog DIR         install SWI-Prolog 9, unless it is there
set -eu
venv=$2

has() { command -v "$1" >/dev/null 2>&1; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else has sudo && sudo "$@"; fi
}

apt_install() {
    echo "Installing $1 with apt-get"
    as_root apt-get update -qq &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$1"
}

make_venv() {
    if ! "$1" -c 'import sys; sys.exit(sys.version_info < (3, 15))'; then
        echo "rrl needs Python 3.15 or later: try 'make PYTHON=python3.15'" >&2
        exit 1
    fi
    if ! "$1" -c 'import ensurepip' 2>/dev/null && has apt-get; then
        apt_install python3-venv
    fi
    echo "Making a virtual environment in $venv"
    "$1" -m venv "$venv"
}

has_prolog() {
    has swipl && swipl -f none -g 'current_prolog_flag(version, V), V >= 90000' -t halt 2>/dev/null
}

prolog_from_system() {
    if has apt-get; then
        apt_install swi-prolog-nox
    elif has dnf; then
        echo "Installing pl (SWI-Prolog) with dnf" && as_root dnf install -y pl
    elif has pacman; then
        echo "Installing swi-prolog with pacman" && as_root pacman -S --noconfirm swi-prolog
    elif has brew; then
        echo "Installing swi-prolog with Homebrew" && brew install swi-prolog
    fi
}

prolog_from_conda() {
    prefix=$(cd "$venv" && pwd)/prolog
    for conda in micromamba mamba conda; do
        has $conda || continue
        echo "Installing swi-prolog from conda-forge into $prefix; activate $venv to use it"
        $conda create -q -y -p "$prefix" -c conda-forge 'swi-prolog=9.2' &&
            ln -sf "$prefix/bin/swipl" "$venv/bin/swipl"
        hash -r
        return
    done
}

if [ "$1" = venv ]; then
    make_venv "$3"
else
    has_prolog || prolog_from_system || true
    has_prolog || prolog_from_conda || true
    if ! has_prolog; then
        echo "Install SWI-Prolog 9 (https://www.swi-prolog.org) and put swipl on the PATH" >&2
        exit 1
    fi
fi
