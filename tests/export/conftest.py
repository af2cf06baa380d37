import ctypes
import shutil
import subprocess

import jsbsim
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import lofty

BOUNDS = {"alpha": (-4, 16), "Re": (1e5, 2e6, "log"), "flap": (0, 30), "Mach": (0.1, 0.5)}


AIRCRAFT = """<fdm_config name="glider" version="2.0" release="ALPHA">
  <metrics>
    <wingarea unit="M2">0.5</wingarea> <wingspan unit="M">2</wingspan> <chord unit="M">0.25</chord>
    <location name="AERORP" unit="M"><x>0</x><y>0</y><z>0</z></location>
  </metrics>
  <mass_balance>
    <ixx>1</ixx> <iyy>1</iyy> <izz>1</izz> <emptywt unit="KG">6</emptywt>
    <location name="CG" unit="M"><x>0</x><y>0</y><z>0</z></location>
  </mass_balance>
  <ground_reactions/>
  <system name="feed"><function name="wing/alpha"><property>aero/alpha-deg</property></function></system>
  <system file="wing"/>
  <aerodynamics>
    <axis name="LIFT"><function name="aero/lift"><product>
      <property>aero/qbar-area</property> <property>wing/CL</property>
    </product></function></axis>
    <axis name="DRAG"><function name="aero/drag"><product>
      <property>aero/qbar-area</property> <property>wing/CD</property>
    </product></function></axis>
  </aerodynamics>
</fdm_config>"""


def wing_runs(count, seed, inputs, stall):
    low, high = np.array([ends[:2] for ends in BOUNDS.values()]).T
    share = np.random.default_rng(seed).random((count, 4))
    share[:, inputs:] = 0.5
    alpha, _, flap, mach = (low + share * (high - low)).T
    reynolds = 1e5 * 20 ** share[:, 1]
    lift = stall * np.tanh((0.1 * alpha + 0.02 * flap) / stall) / np.sqrt(1 - mach**2)
    drag = 0.01 * (reynolds / 1e6) ** -0.2 + 0.02 * lift**2 + 0.002 * np.exp(0.4 * alpha - 2 * stall)
    x = pd.DataFrame(dict(zip(BOUNDS, [alpha, reynolds, flap, mach], strict=True)))
    return x.iloc[:, :inputs].assign(CL=lift, CD=drag)


@pytest.fixture(scope="session")
def wing():
    """A model of a made-up wing, by its number of inputs and its method."""
    fitted = {}

    def model(inputs=2, method="auto"):
        if (inputs, method) not in fitted:
            fitted[inputs, method] = lofty.fit(
                wing_runs(50, 0, inputs, stall=1.8),
                wing_runs(10, 1, inputs, stall=1.3),
                bounds=dict(list(BOUNDS.items())[:inputs]),
                outputs=["CL", "CD"],
                method=method,
            )
        return fitted[inputs, method]

    return model


@pytest.fixture(scope="session")
def fin():
    """A model with all that an engineer can declare: choices, steps, a constant, a symmetry and limits."""

    def runs(count, bias):
        rng = np.random.default_rng(count)
        beta, flap, large = (
            rng.uniform(-10, 15, count),
            10 * rng.integers(3, size=count),
            np.arange(count) % 2,
        )
        side = (1 + bias + 0.4 * large) * np.sin(0.06 * beta) * (1 + 0.01 * flap)
        eta = np.minimum(1.05 - (0.003 + 0.001 * bias) * beta**2 - 0.004 * flap, 1)
        shape = np.array(["small", "=large"])[large]
        return pd.DataFrame({"beta": beta, "flap": flap, "fin": shape, "Mach": 0.2, "CY": side, "eta": eta})

    bounds = {
        "beta": (-10, 15),
        "flap": {"bounds": (0, 20), "step": 10},
        "fin": {"choices": ["small", "=large"]},
        "Mach": (0.2, 0.2),
    }
    known = {"symmetry": {"inputs": ["beta"], "odd": ["CY"]}, "limits": {"eta": (0, 1)}}
    return lofty.fit(runs(50, 0.3), runs(14, 0), bounds=bounds, outputs=["CY", "eta"], **known)


@pytest.fixture
def glider(tmp_path):
    """Puts a glider in the air, on the tables of one of its systems, with these inputs set."""

    def launch(system, **held):
        (tmp_path / "aircraft/glider/glider.xml").write_text(
            AIRCRAFT.replace('file="wing"', f'file="{system}"')
        )
        fdm = jsbsim.FGFDMExec(str(tmp_path))
        assert fdm.load_model("glider")
        for name, value in held.items():
            fdm[f"wing/{name}"] = value
        fdm["ic/h-sl-ft"], fdm["ic/vt-fps"], fdm["ic/alpha-deg"] = 1000, 60, 9
        fdm.run_ic()
        return fdm

    return launch


@pytest.fixture
def compiled():
    """Compiles an exported C file. Gives a function from points to the outputs and their derivatives."""
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")

    def load(path, outputs, name=None, level="-O0"):
        flags = ["-std=c99", level, "-Wall", "-Wextra", "-pedantic", "-Werror", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, path, "-o", path.with_suffix(".so"), "-lm"], check=True)
        library, name = ctypes.CDLL(path.with_suffix(".so")), name or path.stem

        def call(x):
            x = np.array(x, dtype=float, order="C")
            y, again, slopes = *np.zeros((2, len(x), outputs)), np.zeros((len(x), outputs, x.shape[1]))
            for row in range(len(x)):
                library[name](x[row].ctypes, y[row].ctypes)
                library[f"{name}_derivatives"](x[row].ctypes, again[row].ctypes, slopes[row].ctypes)
            np.testing.assert_allclose(again, y, rtol=1e-6, atol=1e-12)
            return y, slopes

        def std(x):
            x = np.array(x, dtype=float, order="C")
            spreads = np.zeros((len(x), outputs))
            for row in range(len(x)):
                library[f"{name}_std"](x[row].ctypes, spreads[row].ctypes)
            return spreads

        call.std = std
        return call

    return load


@pytest.fixture
def in_single_precision():
    """Runs an ONNX graph as some runtimes do: with each double turned into a float."""

    def run(serialized, x):
        model = onnx.load_from_string(serialized)
        graph = model.graph
        for table in graph.initializer:
            if table.data_type == onnx.TensorProto.DOUBLE:
                values = onnx.numpy_helper.to_array(table).astype(np.float32)
                table.CopyFrom(onnx.numpy_helper.from_array(values, table.name))
        for value in (*graph.input, *graph.output):
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        for node in graph.node:
            if node.op_type == "Cast" and node.attribute[0].i == onnx.TensorProto.DOUBLE:
                node.attribute[0].i = onnx.TensorProto.FLOAT
        session = onnxruntime.InferenceSession(model.SerializeToString())
        return session.run(None, {"inputs": x.astype(np.float32)})

    return run
