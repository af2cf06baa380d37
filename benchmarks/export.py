"""How closely and how quickly exported code follows a model, and how long its report takes. Times are CPU."""

import ctypes
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

import lofty
from lofty.aero.cases import get_case
from lofty.export.model import scattered
from lofty.integrations.casadi import function
from lofty.report.page import write_report

DRIVER = """#include "wing.h"
void many(int count, const double *x, double *y) {
    for (int i = 0; i < count; i++) wing(x + i * WING_INPUTS, y + i * WING_OUTPUTS);
}
"""


def shipped(name):
    case = get_case(name)
    return lofty.fit(case.cheap[:100], case.pool[:15], bounds=case.bounds, outputs=case.outputs)


def large():
    def runs(count, bias):
        x = np.random.default_rng(count).random((count, 6))
        a, b, c, d, e, f = x.T
        y = np.c_[np.sin(4 * a + b) + c * d, np.exp(2 * b * e) + f, np.tanh(5 * (a - c)) + e * f]
        return x, y * (1 + bias) + bias * np.sin(3 * x[:, :3])

    return lofty.fit(runs(2000, 0.2), runs(200, 0.0))


MODELS = {
    "airfoil, 100 + 15": lambda: shipped("airfoil"),
    "UAV, 100 + 15": lambda: shipped("uav"),
    "stall, 40 polars": lambda: lofty.fit(
        Path(__file__).parents[1] / "examples/stall/train.csv", outputs=["CL", "CD"]
    ),
    "formulas, 2,000 + 200": large,
}


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def measure(model, folder):
    def afresh():
        """As a command finds it, with nothing worked out yet."""
        return lofty.load(folder / "model.npz")

    model.save(folder / "model.npz")
    _, report_time = timed(write_report, afresh(), folder / "report.html")
    written, c_time = timed(afresh().export, folder / "wing.c")
    _, onnx_time = timed(afresh().export, folder / "wing.onnx")
    (folder / "many.c").write_text(DRIVER)
    command = [
        "cc",
        "-O2",
        "-Wall",
        "-Werror",
        "-shared",
        "-fPIC",
        "wing.c",
        "many.c",
        "-lm",
        "-o",
        "wing.so",
    ]
    subprocess.run(command, cwd=folder, check=True)
    x = scattered(model.data.space, 2000, seed=11)
    y, in_c = model.predict(x), np.zeros((len(x), len(model.outputs)))
    _, run_time = timed(ctypes.CDLL(folder / "wing.so").many, len(x), x.ctypes, in_c.ctypes)
    (in_onnx,) = onnxruntime.InferenceSession(folder / "wing.onnx").run(None, {"inputs": x})
    targets = np.array([in_c, in_onnx, function(model)(x.T).full().T])
    deviations = np.sqrt(np.mean((targets - y) ** 2, axis=1)) / list(written.tolerance.values())
    return {
        "worst deviation / tolerance": f"{deviations.max():.0e}",
        "C, µs a point": f"{1e6 * run_time / len(x):.1f}",
        "export, s": f"{max(c_time, onnx_time):.1f}",
        "report, s": f"{report_time:.1f}",
        "report, MB": f"{(folder / 'report.html').stat().st_size / 1e6:.1f}",
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", lofty.ExtrapolationWarning)
    rows = {}
    for label, fit in MODELS.items():
        with tempfile.TemporaryDirectory() as name:
            rows[label] = measure(fit(), Path(name))
    print(pd.DataFrame(rows).T.to_string())
