#!/bin/sh
# Install XFOIL from Debian, and SU2 and OpenFOAM from conda-forge. What is already there is kept.
# With arguments, install only those: scripts/install_solvers.sh xfoil su2
set -eu
folder=${LOFTY_SOLVERS:-$HOME/.local/share/lofty/solvers}

has() { command -v "$1" > /dev/null; }
fail() { echo "$1" >&2; exit 2; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"
    elif has sudo; then sudo "$@"
    else fail "This needs root, and there is no sudo. As root, run: $*"
    fi
}

from_debian() {
    has apt-get || fail "There is no apt-get here. Install $*, put it on PATH, and run this again."
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

from_conda_forge() {  # subfolder, program, package
    if ! has "$2" && [ ! -x "$folder/$1/bin/$2" ]; then
        conda=$(command -v micromamba || command -v mamba || command -v conda) ||
            fail "$3 comes from conda-forge. Install micromamba, mamba or conda, and run this again."
        "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$folder/$1" "$3"
    fi
    echo "$2: $(command -v "$2" || echo "$folder/$1/bin/$2")"
}

[ $# -gt 0 ] || set -- xfoil su2 openfoam
for solver in "$@"; do
    case $solver in
        xfoil)
            has xfoil || from_debian xfoil
            has cc || from_debian gcc  # lofty compiles one line of C to run XFOIL without a display.
            echo "xfoil: $(command -v xfoil)" ;;
        su2) from_conda_forge su2 SU2_CFD su2=8.5 ;;
        openfoam) from_conda_forge openfoam simpleFoam openfoam=2412 ;;
        *) fail "There is no solver $solver. The solvers are: xfoil, su2, openfoam." ;;
    esac
done
