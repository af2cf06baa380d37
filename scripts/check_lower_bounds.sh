#!/bin/sh
# Install the oldest version that pyproject.toml allows of each dependency, in a scratch environment, and run
# tests that call them all. With arguments, run those tests instead: scripts/check_lower_bounds.sh tests
set -eu
cd "$(dirname "$0")/.."
VIRTUAL_ENV=$(mktemp -d)
export VIRTUAL_ENV UV_NATIVE_TLS=1
trap 'rm -rf "$VIRTUAL_ENV"' EXIT

extras=$(python3 -c "
import tomllib
extras = tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']
print(*(f'--extra={name}' for name in extras if name not in ('test', 'lint', 'bench')))")
uv venv --quiet --python python3 "$VIRTUAL_ENV"
# shellcheck disable=SC2086
uv pip install --quiet --resolution lowest-direct --requirements pyproject.toml $extras --editable .
uv pip install --quiet hypothesis jsbsim onnxruntime openpyxl psutil pytest xlwt

[ $# -gt 0 ] || set -- tests/cli/test_models.py tests/integrations tests/export \
    tests/data/test_readers.py tests/data/test_workbooks.py \
    tests/aero/test_uav.py::test_the_lattice_repeats_its_table_and_agrees_with_lifting_line_theory \
    tests/study/test_clusters.py::test_dask_does_not_answer_a_resumed_study_with_the_error_that_stopped_it \
    'tests/test_docs.py::test_examples_run[README.md]' 'tests/test_docs.py::test_examples_run[paper-method.md]'
"$VIRTUAL_ENV/bin/pytest" --quiet --disable-warnings "$@"
