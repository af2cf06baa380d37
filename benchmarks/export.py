"""How closely and how quickly exported code follows a model, and how long its report takes. Times are CPU."""

import ctypes
import subprocess
import tempfile
import time
import warnings
from functools import partial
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
    written_onnx, onnx_time = timed(afresh().export, folder / "wing.onnx")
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
    paired = written_onnx.deviation
    targets = np.array([in_c, in_onnx, function(model)(x.T).full().T])
    deviations = np.sqrt(np.mean((targets - y) ** 2, axis=1)) / list(written.tolerance.values())
    return {
        "worst deviation / tolerance": f"{deviations.max():.0e}",
        "ONNX in single precision": f"{max(paired[name] / written.tolerance[name] for name in paired):.0e}",
        "C, µs a point": f"{1e6 * run_time / len(x):.1f}",
        "export, s": f"{max(c_time, onnx_time):.1f}",
        "report, s": f"{report_time:.1f}",
        "report, MB": f"{(folder / 'report.html').stat().st_size / 1e6:.1f}",
    }


def three_levels():
    def runs(count, stall):
        alpha, beta = np.random.default_rng(count).uniform([-4, -15], [20, 15], (count, 2)).T
        lift = stall * np.tanh(0.1 * alpha / stall) * np.cos(0.02 * beta)
        drag = 0.02 + 0.04 * lift**2 + 0.002 * np.exp(0.3 * alpha - 2 * stall) + 1e-4 * beta**2
        return pd.DataFrame({"alpha": alpha, "beta": beta, "CL": lift, "CD": drag})

    return lofty.fit(runs(300, 3.0), runs(50, 1.5), runs(15, 1.3), outputs=["CL", "CD"])


def measure_tables(folder):
    model, fit_time = timed(three_levels)
    written, export_time = timed(model.export, folder / "wing.xml")
    cells = np.prod([len(points) for points in written.grid.values()])
    print(f"Three levels: the fit takes {fit_time:.2f} s, and {cells} cells for JSBSim {export_time:.2f} s.")
    for name in ("wing.xml", "wing.mat", "wing.csv", "wing.xlsx"):
        _, one = timed(model.export, folder / name)
        _, many = timed(partial(model.export, draws=200), folder / name)
        print(f"{name}: one table takes {one:.2f} s, and 200 draws {many / one:.1f} times that.")


if __name__ == "__main__":
    warnings.simplefilter("ignore", lofty.ExtrapolationWarning)
    rows = {}
    for label, fit in MODELS.items():
        with tempfile.TemporaryDirectory() as name:
            rows[label] = measure(fit(), Path(name))
    print(pd.DataFrame(rows).T.to_string())
    with tempfile.TemporaryDirectory() as name:
        measure_tables(Path(name))
