import json
import shutil
import subprocess

import aerosandbox as asb
import casadi
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.optimize import brentq

import lofty
from lofty.export import code
from lofty.export.model import rms, scattered
from lofty.integrations.casadi import function


def assert_every_target_agrees(model, compiled, folder):
    """At random points, at runs (where distances are 0), and at corners."""
    space = model.data.space
    runs = [np.where(np.isnan(level.x[:5]), space.lower, level.x[:5]) for level in model.data.levels]
    x = np.vstack([scattered(space, 100, seed=9), *runs, space.lower, space.upper])
    y, gradient = model.predict(x), model.gradient(x)
    for suffix in ("c", "onnx"):
        written = model.export(folder / f"wing.{suffix}", intervals=True)
        assert all(written.deviation[name] < written.tolerance[name] for name in model.outputs)
    library = compiled(folder / "wing.c", len(model.outputs))
    in_c, slopes = library(x)
    in_onnx, onnx_std = onnxruntime.InferenceSession(folder / "wing.onnx").run(
        ["outputs", "std"], {"inputs": x}
    )
    symbolic, symbol = function(model), casadi.MX.sym("x", len(space))
    in_casadi = symbolic(x.T).full().T
    for values in (in_c, in_onnx, in_casadi):
        assert (abs(values - y) <= 1e-6 * y.std(axis=0) + 1e-14).all()
    for std in (library.std(x), onnx_std, function(model, intervals=True)(x.T)[1].full().T):
        np.testing.assert_allclose(std, model.std(x), rtol=0.01, atol=1e-6 * y.std(axis=0).max())
    hessian, slope = casadi.hessian(symbolic(symbol)[-1], symbol)
    second = casadi.Function("second", [symbol], [hessian, slope])
    smooth = [at for at, choices in enumerate(space.choices) if not choices]
    scale = abs(gradient).max(axis=0) + 1e-14
    assert (abs(slopes - gradient) < 1e-4 * scale)[..., smooth].all()
    for point, expected in zip(x[-14:], gradient[-14:, -1], strict=True):
        assert np.isfinite(second(point)[0].full()).all()
        assert (abs(second(point)[1].full()[:, 0] - expected) < 1e-4 * scale[-1])[smooth].all()
    return symbolic


@pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
@pytest.mark.parametrize("name", ["airfoil", "uav"])
def test_the_shipped_cases(name, shipped, compiled, tmp_path):
    assert_every_target_agrees(shipped(name), compiled, tmp_path)


@pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
@pytest.mark.parametrize("name", ["airfoil", "uav", "stall"])
@pytest.mark.parametrize("intervals", [False, True])
def test_onnx_meets_the_tolerance_in_single_precision(
    name, intervals, shipped, in_single_precision, tmp_path
):
    model = shipped(name)
    written = model.export(tmp_path / "wing.onnx", intervals=intervals)
    x = scattered(model.data.space, 200, seed=9)
    values, *std = in_single_precision((tmp_path / "wing.onnx").read_bytes(), x)
    assert (rms(values - model.predict(x)) < list(written.tolerance.values())).all()
    if intervals:
        np.testing.assert_allclose(std[0], model.std(x), rtol=0.01)


def test_an_input_that_a_float_cannot_hold_gets_a_warning(tmp_path):
    x = np.linspace(0, 1, 12)
    model = lofty.fit((1e7 + x, np.sin(3 * x)), method="hk")
    with pytest.warns(lofty.DataWarning, match="too few digits for y"):
        assert "OVER" in str(model.export(tmp_path / "a.onnx"))


@pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
def test_hierarchical_kriging(wing, compiled, tmp_path):
    assert_every_target_agrees(wing(method="hk"), compiled, tmp_path)


@pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
def test_a_network_with_kriging_of_its_residuals(request):
    model = lofty.load(request.config.rootpath / "tests/surrogate/fixtures/atl-kriging.npz")
    x = scattered(model.data.space, 50)
    values, std = function(model, intervals=True)(x.T)
    np.testing.assert_allclose(values.T, model.predict(x), rtol=1e-7)
    np.testing.assert_allclose(std.T, model.std(x), rtol=1e-4)


@pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
def test_a_draw_as_code(wing, in_single_precision, tmp_path):
    world = wing(method="hk").draw(4)
    written = world.export(tmp_path / "wing.onnx")
    x = scattered(world.data.space, 50, seed=9)
    (values,) = in_single_precision((tmp_path / "wing.onnx").read_bytes(), x)
    assert (rms(values - world.predict(x)) < list(written.tolerance.values())).all()


@pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
def test_symmetry_limits_and_choices_carry_over(fin, compiled, tmp_path):
    symbolic = assert_every_target_agrees(fin, compiled, tmp_path)
    x = scattered(fin.data.space, 200)
    y, mirrored = (symbolic((x * [sign, 1, 1, 1]).T).full().T for sign in (1, -1))
    np.testing.assert_allclose(mirrored, y * [-1, 1], atol=1e-9)
    assert 0.97 < y[:, 1].max() <= 1
    header = (tmp_path / "wing.h").read_text()
    assert "fin: small (0), =large (1)" in header
    assert "the sign of beta changes the sign of CY" in header
    assert "eta is at least 0 and at most 1" in header


def test_code_extrapolates_as_the_model_does(wing):
    x = np.array([[-30, 1e4], [40, 1e8]])
    with pytest.warns(lofty.ExtrapolationWarning):
        np.testing.assert_allclose(function(wing())(x.T).T, wing().predict(x), rtol=1e-6)


def test_second_derivatives_are_those_of_the_gradient(wing):
    x, point, step = casadi.MX.sym("x", 2), np.array([5.0, 4e5]), np.array([1e-2, 0])
    hessian = casadi.Function("hessian", [x], [casadi.hessian(function(wing())(x)[0], x)[0]])
    before, after = wing().gradient([point - step, point + step])[:, 0]
    np.testing.assert_allclose(hessian(point).full()[0], (after - before) / 2e-2, rtol=1e-3)


def test_ipopt_trims_an_aircraft(wing):
    opti, chord, weight = asb.Opti(), 0.3, 60.0
    alpha = opti.variable(init_guess=2, lower_bound=-4, upper_bound=16)
    speed = opti.variable(init_guess=20, lower_bound=8, upper_bound=60)
    lift, drag = casadi.vertsplit(function(wing())(casadi.vertcat(alpha, speed * chord / 1.5e-5)))
    opti.subject_to(0.6125 * speed**2 * 0.5 * lift == weight)
    opti.minimize(drag / lift)
    solution = opti.solve(verbose=False)

    def trimmed(speed):
        def at(alpha):
            return wing().predict([alpha, speed * chord / 1.5e-5])[0]

        alpha = brentq(lambda alpha: 0.6125 * speed**2 * 0.5 * at(alpha)[0] - weight, -4, 16)
        return alpha, at(alpha)[1] / at(alpha)[0]

    best = solution(speed)
    assert solution(alpha) == pytest.approx(trimmed(best)[0], abs=1e-5)
    assert trimmed(best)[1] < min(trimmed(best - 0.2)[1], trimmed(best + 0.2)[1])


def test_names_stay_text_in_c_and_onnx(compiled, tmp_path):
    names = ["*/ int oops; /*", "what??/", "迎角\n#error \u202e\\"]
    x = np.random.default_rng(0).random((12, 2))
    runs = pd.DataFrame(np.c_[x, x[:, 0] + x[:, 1] ** 2], columns=names)
    model = lofty.fit(runs, inputs=names[:2], outputs=names[2:], method="hk")
    for stem, name in [("my wing-2", "my_wing_2"), ("2412", "x2412"), ("exp", "lofty_exp")]:
        assert f" {name}(" in model.export(tmp_path / f"{stem}.c").paths[1].read_text(encoding="utf-8")
        np.testing.assert_allclose(
            compiled(tmp_path / f"{stem}.c", 1, name)(x)[0], model.predict(x), atol=1e-7
        )
    (tmp_path / "main.c").write_text('#include "exp.h"\nint main(void) { return LOFTY_EXP_INPUTS != 2; }\n')
    subprocess.run(
        "cc -std=c99 -Wall -Werror main.c exp.c -lm && ./a.out", shell=True, cwd=tmp_path, check=True
    )
    model.export(tmp_path / "a.onnx")
    recorded = onnxruntime.InferenceSession(tmp_path / "a.onnx").get_modelmeta()
    assert json.loads(recorded.custom_metadata_map["inputs"]) == list(model.inputs)
    assert "Outside the bounds" in recorded.description


THREADS = """#include <pthread.h>
#include "wing.h"
static void *fly(void *result) {
    double inputs[] = {5, 3e5}, slopes[4];
    wing(inputs, result);
    wing_derivatives(inputs, result, slopes);
    return 0;
}
int main(void) {
    pthread_t threads[2];
    double results[2][2];
    for (int i = 0; i < 2; i++) pthread_create(threads + i, 0, fly, results[i]);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
    return !(results[0][0] == results[1][0] && results[0][0] > 0);
}
"""


@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
def test_threads_share_the_c_under_a_sanitizer(wing, tmp_path, sanitizer):
    def run(sources):
        command = f"cc -fsanitize={sanitizer} -fno-sanitize-recover=all -pthread {sources} -lm && ./a.out"
        return subprocess.run(command, shell=True, cwd=tmp_path).returncode

    (tmp_path / "empty.c").write_text("int main(void) { return 0; }")
    if run("empty.c"):
        pytest.skip("this sanitizer does not run here")
    wing(method="hk").export(tmp_path / "wing.c")
    (tmp_path / "main.c").write_text(THREADS)
    assert run("main.c wing.c") == 0


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")
def test_a_file_may_have_a_name_that_c_or_cpp_uses(wing, tmp_path):
    stems = ["export", "private", "not", "std", "select", "modf", "size_t", "qsort"]
    for stem in stems:
        wing(1, "hk").export(tmp_path / f"{stem}.c")
    calls = "".join(f"lofty_{stem}(x, y);" for stem in stems)
    includes = "".join(f'#include "{stem}.c"\n' for stem in stems)
    (tmp_path / "main.cpp").write_text(f"{includes}int main() {{ double x[1] = {{5}}, y[2]; {calls} }}")
    subprocess.run("c++ -Wall -Werror main.cpp && ./a.out", shell=True, cwd=tmp_path, check=True)


def test_code_that_would_be_wrong_is_not_written(wing, tmp_path, monkeypatch):
    other = code.standard_form(wing(method="hk"))
    monkeypatch.setattr(code, "standard_form", lambda *_: other)
    with pytest.raises(lofty.LoftyError, match="does not reproduce"):
        wing().export(tmp_path / "wing.c")
    assert not list(tmp_path.iterdir())


def test_a_header_of_the_users_own_is_kept(wing, tmp_path):
    _, header = wing().export(tmp_path / "wing.c").paths
    wing().export(tmp_path / "wing.c")
    header.write_text("/* Mine. */")
    with pytest.raises(lofty.DataError, match=r"wing\.h, which is a file of yours"):
        wing().export(tmp_path / "wing.c")
    assert header.read_text() == "/* Mine. */"


def test_a_missing_library_is_named(wing, tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    with pytest.raises(lofty.NotInstalled, match=r"onnx.*\[export\]"):
        wing().export(tmp_path / "wing.onnx")
