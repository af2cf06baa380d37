"""Whatever can be traced must come out of every target as NumPy gives it."""

import casadi
import numpy as np
import onnx
import onnxruntime
import pytest

from lofty import DataError
from lofty.export.c import c_files
from lofty.export.double_word import for_single_precision
from lofty.export.form import ELEMENTWISE
from lofty.export.onnx import onnx_bytes
from lofty.export.rounding import rounding_errors
from lofty.export.tracing import Untraceable, trace
from lofty.integrations.casadi import spelled

RNG = np.random.default_rng(0)
A, B, WIDE = RNG.normal(size=(3, 4)), RNG.normal(size=(2, 3, 5)), RNG.normal(size=(3, 9000))
X = RNG.uniform(0.1, 2, (20, 3))


def in_place(x):
    total = np.zeros_like(x)
    total += x
    total[:, 1:] *= x[:, :2]
    return np.exp(total, out=total)


def everything(x):
    a, b, c = x.T
    parts = [
        np.expm1(1e-9 * x) * 1e9 - np.log1p(1e-9 * a) * 1e9 + np.tanh(x) / np.sqrt(b) + np.log(c),
        x**2 + x**-1.5 + 2.0**x + np.square(-x) + abs(x - 1),
        np.maximum(x, 1) * np.minimum(a, b) + np.clip(x, 0.5, [1, 1.5, np.inf]) + np.logaddexp(x, b),
        np.where((x > 1) & ~(x >= 1.5) | (x <= 0.3), x, 7.0) + (x == x[:, :1]),
        x @ A,
        A.T @ x.T,
        x @ B,
        np.exp(-x[:, :1] * np.geomspace(1e-12, 2000, 42)),
        np.expm1(x[:, :1] * np.geomspace(1e-12, 2, 42)),
        x @ WIDE[:, :13],
        np.stack([x, 2 * x]) @ B,
        B.mT @ x[0],
        x.T @ x,
        np.vecdot(x[:, None] - A.T, x[:, None] - A.T),
        np.einsum("pi,kij->pjk", x, B),
        (x[:, :, None] * B).sum(axis=(0, 2), keepdims=True) + (x * x).mean(),
        np.prod(x, axis=1),
        np.tile(x[:, ::-1], 2) * np.repeat(x, 2, axis=1),
        np.column_stack([a, np.ones_like(a), c]),
        a + np.zeros(4),
        in_place(x),
        np.exp(x[:, :0] * 2).sum(axis=1) + np.hstack([x[:, :0] @ A[:0], x[:, :0]]),
        np.tanh(x @ WIDE).mean(axis=1),  # Too much for the stack in C.
        np.array([3.0]),
    ]
    return np.concatenate([np.ravel(part) for part in parts])


@pytest.fixture(scope="module")
def form():
    return trace(lambda x: [everything(x)], 3)


@pytest.fixture(scope="module")
def expected():
    """Values, and derivatives by central differences."""

    def at(points):
        return np.array([everything(point[None]) for point in points])

    return at(X), np.stack([(at(X + step) - at(X - step)) / 2e-6 for step in 1e-6 * np.eye(3)], axis=2)


def test_the_form_gives_what_numpy_does_and_uses_every_operation(form, expected):
    np.testing.assert_allclose(form(X)[0], expected[0], rtol=1e-11)
    assert {step.operation for step in form.steps} == {
        *ELEMENTWISE,
        "input",
        "constant",
        "take",
        "join",
        "product",
    }


def test_c(form, expected, compiled, tmp_path):
    (tmp_path / "f.c").write_text(source := c_files(form, "f", [])[0])
    assert "malloc" in source
    values, slopes = compiled(tmp_path / "f.c", expected[0].shape[1], level="-O2")(X)
    np.testing.assert_allclose(values, expected[0], rtol=1e-11)
    np.testing.assert_allclose(slopes, expected[1], rtol=1e-6, atol=1e-7)


def test_onnx(form, expected):
    onnx.checker.check_model(graph := onnx_bytes(form, "f", [], {}), full_check=True)
    (values,) = onnxruntime.InferenceSession(graph).run(["outputs"], {"inputs": X})
    np.testing.assert_allclose(values, expected[0], rtol=1e-11)


def test_casadi(form, expected):
    function, x = spelled(form), casadi.MX.sym("x", 3)
    np.testing.assert_allclose(function(X.T).T, expected[0], rtol=1e-11)
    slopes = casadi.Function("slopes", [x], [casadi.jacobian(function(x), x)])
    np.testing.assert_allclose([slopes(point).full() for point in X], expected[1], rtol=1e-6, atol=1e-7)


def test_pairs_of_floats_give_ten_digits_of_every_operation(in_single_precision):
    """Near a point, each value less its value there keeps no digit in plain single precision."""

    def values(x):
        a, b, c = x.T
        parts = [np.exp(-x * [1, 9, 50]), np.expm1(x / 3), np.log(x), np.log1p(x), np.sqrt(x), np.tanh(x - 1)]
        parts += [a / b - c, np.maximum(a * b, c / 3), x @ B, np.tanh(x @ WIDE[:, :300]).mean(axis=1)]
        return np.concatenate([np.ravel(part) for part in parts])

    centre = np.array([[0.75, 1.25, 1.5]])
    x = centre + 2.0**-23 * np.random.default_rng(0).integers(-8, 8, (20, 3))
    form = trace(lambda x: [values(x) - values(centre)], 3)
    exact = np.array([values(point[None]) - values(centre) for point in x])
    graph = onnx_bytes(for_single_precision(form, x, [np.full(1, 1e-11)]), "f", [], {})
    onnx.checker.check_model(graph, full_check=True)
    assert abs(in_single_precision(onnx_bytes(form, "f", [], {}), x)[0] - exact).max() > 1e-7
    assert abs(in_single_precision(graph, x)[0] - exact).max() < 1e-10
    in_double = onnxruntime.InferenceSession(graph).run(None, {"inputs": X})[0]
    np.testing.assert_allclose(in_double, form(X)[0], atol=1e-13)


def test_a_long_form_holds_only_the_steps_that_it_still_needs(monkeypatch):
    def chain(x):
        y = x @ WIDE
        for _ in range(50):
            y = np.tanh(y)
        return [y]

    monkeypatch.setattr("lofty.export.form._VALUES_AT_A_TIME", 100_000)
    form = trace(chain, 3)
    assert len(form.blocks(len(X))) == 2
    np.testing.assert_allclose(form(X)[0], chain(X)[0])


def test_rounding_is_judged_alike_in_blocks(form, monkeypatch):
    errors, largest = rounding_errors(form, X, [np.ones(1)])
    monkeypatch.setattr("lofty.export.form._VALUES_AT_A_TIME", 1)
    in_blocks = rounding_errors(form, X, [np.ones(1)])
    np.testing.assert_allclose(in_blocks[0], errors)
    np.testing.assert_allclose(np.concatenate(in_blocks[1]), np.concatenate(largest))


def test_onnx_stores_a_matrix_of_few_bits_in_half_the_room():
    few_bits = WIDE.round()
    graph = onnx_bytes(trace(lambda x: [x @ few_bits], 3), "f", [], {})
    assert len(graph) < 0.51 * few_bits.nbytes
    (values,) = onnxruntime.InferenceSession(graph).run(None, {"inputs": X})
    np.testing.assert_allclose(values, X @ few_bits, atol=1e-13)


def test_a_graph_that_onnx_cannot_hold_is_refused(form, monkeypatch):
    monkeypatch.setattr("lofty.export.onnx.MOST_BYTES", 10_000)
    with pytest.raises(DataError, match="fewer outputs"):
        onnx_bytes(form, "f", [], {})


def test_a_form_that_loses_nothing_is_left_as_it_is():
    form = trace(lambda x: [np.exp(x @ A)], 3)
    assert len(for_single_precision(form, X, [1e-3 * form(X)[0]]).steps) == len(form.steps)


def test_work_that_is_repeated_or_unused_is_left_out():
    form = trace(lambda x: [np.exp(x @ A) + np.exp(x @ A), np.log(x)][:1], 3)
    assert [step.operation for step in form.steps] == ["input", "product", "exp", "add"]


@pytest.mark.parametrize(
    "code",
    [np.asarray, np.cumsum, np.sin, lambda x: x if x[0, 0] > 1 else -x, lambda x: np.ones(3).__iadd__(x)],
)
def test_code_that_cannot_be_recorded_is_refused(code):
    with pytest.raises(Untraceable):
        trace(lambda x: [code(x)], 3)
