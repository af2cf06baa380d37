#!/bin/sh
# Install XFOIL from Debian, and SU2 and OpenFOAM from conda-forge. What is already there is kept.
# It installs what it can, says what it could not, and fails only if no solver is there at the end.
# With arguments, install only those, and fail if any is missing: scripts/install_solvers.sh xfoil su2
set -u
folder=${LOFTY_SOLVERS:-$HOME/.local/share/lofty/solvers}

has() { command -v "$1" > /dev/null; }
fail() { echo "$1" >&2; return 2; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"
    elif has sudo; then sudo "$@"
    else fail "This needs root, and there is no sudo."
    fi
}

from_debian() {  # program, package
    has "$1" && return
    has apt-get && as_root apt-get update -qq &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$2" ||
        fail "$2 could not be installed with apt-get. Install it another way, and put it on PATH."
}

# Whether the one on PATH runs the shipped cases. lofty/aero/programs.py makes the same choice.
suits() {
    has "$1" || return
    case $1 in
        SU2_CFD) case $(SU2_CFD --help 2>&1) in *"SU2 v"[0-7].* | *"SU2 v8."[0-3].*) return 1 ;; esac ;;
        simpleFoam) case $(simpleFoam -help 2>&1) in *[Oo]pen[Ff][Oo][Aa][Mm].org* | *superseded*) return 1 ;; esac ;;
    esac
}

from_conda_forge() {  # subfolder, program, package
    if suits "$2"; then
        echo "$2: $(command -v "$2")"
        return
    fi
    if [ ! -x "$folder/$1/bin/$2" ]; then
        conda=$(command -v micromamba || command -v mamba || command -v conda) ||
            fail "$3 comes from conda-forge. Install micromamba, mamba or conda, and run this again." || return
        "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$folder/$1" "$3" || return
    fi
    echo "$2: $folder/$1/bin/$2"
}

install() {
    case $1 in
        # lofty compiles one line of C to run XFOIL without a display.
        xfoil) from_debian xfoil xfoil && from_debian cc gcc && echo "xfoil: $(command -v xfoil)" ;;
        su2) from_conda_forge su2 SU2_CFD su2=8.5 ;;
        openfoam) from_conda_forge openfoam simpleFoam openfoam=2412 ;;
        *) fail "There is no solver $1. The solvers are: xfoil, su2, openfoam." ;;
    esac
}

present='' missing=''
for solver in ${*:-xfoil su2 openfoam}; do
    if install "$solver"; then present="$present $solver"; else missing="$missing $solver"; fi
done
if [ -n "$missing" ]; then
    echo "Not installed:$missing" >&2
    [ $# = 0 ] && [ -n "$present" ] || exit 2
fi
