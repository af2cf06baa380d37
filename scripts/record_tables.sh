#!/bin/sh
# Remake the recorded tables in src/lofty/aero/tables. Run from the source folder, after `make solvers`.
# It takes about two CPU hours, and carries on from where it stopped if run again.
set -eu
tables=src/lofty/aero/tables
work=build/tables
mkdir -p $work

record() {  # study file, points, level, table
    lofty evaluate "$1" "$2" --level "$3" --jobs "${JOBS:-2}" -o "$work/$4.csv"
    cp "$work/$4.csv" $tables
}

for case in airfoil uav; do
    grep -v ',cheap' $tables/$case-designs.csv > $work/$case-points.csv
done
sed 's/"tripped"/"free"/' examples/airfoil/study.toml > $work/free.toml

record examples/airfoil/study.toml $tables/airfoil-designs.csv low airfoil-xfoil
record $work/free.toml $tables/airfoil-designs.csv low airfoil-xfoil-free
record examples/airfoil/study.toml $work/airfoil-points.csv high airfoil-su2
python scripts/record_pressures.py $work/pressures
python scripts/record_meshes.py $work/meshes
record examples/uav/study.toml $tables/uav-designs.csv low uav-lattice
record examples/uav/study.toml $work/uav-points.csv high uav-openfoam
