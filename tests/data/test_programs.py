"""Files in the layouts of other programs, and of people, that are easy to misread."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import lofty
from lofty.data.points import points_in
from lofty.io.readers import read_table
from lofty.rows.assembly import assemble
from lofty.rows.intake import take_rows
from lofty.space.space import Space


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


POLAR = " Calculated polar for: {}\n Mach =   0.100     Re =     0.500 e 6     Ncrit =   9.000\n"
AERODYN = (
    "  {} Re ! millions\n  0 UserProp\nFalse InclUAdata\n  2 NumAlf\n! AoA Cl Cd\n 0 0.2 0.01\n 1 0.3 0.02\n"
)
AVL = (
    " Vortex Lattice Output -- Total Forces\n  # Strips = 80\n  Alpha = {}  pb/2V = -0.0\n"
    "  Cltot = 0.02  Cl'tot = 0.03\n  CLtot = 0.7\n  CDff = 0.11E-01 | Trefftz\n"
    "  Cnb = 0.1\n Clb Cnr / Clr Cnb  = 1.5  ( > 1 if spirally stable )\n"
)
FILES = {
    "Fluent": (
        '"cl-rfile"\n"Iteration" "cl etc.."\n("Iteration" "cl" "cd")\n1 0.8 0.012\n2 0.7 0.011\n',
        {"Iteration": [1, 2], "cl": [0.8, 0.7], "cd": [0.012, 0.011]},
    ),
    "Fluent, unsteady": (
        '"a"\n"Time Step" "cl etc.."\n("Time Step" "cl" "flow-time")\n1 0.8 0.5\n',
        {"Time Step": [1], "cl": [0.8], "flow-time": [0.5]},
    ),
    "OpenFOAM's forces": (
        "# Forces\n# CofR : (0 0 0)\n# Time \tforces(pressure viscous)\tmoments(pressure viscous)\n"
        "1\t((1 2 3) (0.5 0.25 0)) ((4 5 6) (1 1 1))\n",
        {"Time": [1], "forces_pressure_y": [2], "forces_y": [2.25], "moments_z": [7]},
    ),
    "OpenFOAM's force": (
        "# Force\n#\n# Time \t(total_x total_y total_z)\t(pressure_x pressure_y pressure_z)\n"
        "1 \t(1 2 3)\t(4 5 6)\n",
        {"Time": [1], "total_z": [3], "pressure_x": [4]},
    ),
    "AVL": (
        AVL.format(2) + AVL.format(4),
        {"alpha": [2, 4], "CL": [0.7] * 2, "Cl": [0.02] * 2, "CDff": [0.011] * 2, "Cnb": [0.1] * 2},
    ),
    "a polar with a telling name": (
        POLAR.format("root Re=200k Mach 0.3 Ncrit 5") + " alpha CL\n 0.0 0.2\n",
        {"Re": [5e5], "Mach": [0.1]},
    ),
    "flow5": (
        POLAR.format("A") + "alpha,Re,CL,Cm,Top Xtr\n   2.000   100000   0.5000  -0.0500,0.6000\n",
        {"Re": [1e5], "CL": [0.5], "Cm": [-0.05], "Top_Xtr": [0.6]},
    ),
    "Tecplot with elements": (
        'VARIABLES="x" "y" "CL"\n' + "ZONE N=3, E=1, F=FEPOINT\n0 0 .1\n1 0 .2\n1 1 .3\n1 2 3\n" * 2,
        {"CL": [0.1, 0.2, 0.3] * 2},
    ),
    "Tecplot, wrapped": (
        'VARIABLES="alpha" "CL" "CD"\nZONE I=2\n0 0.1\n0.01\n1 0.2\n0.02\n',
        {"alpha": [0, 1], "CD": [0.01, 0.02]},
    ),
    "AVL, with titles": (
        AVL.format(2).replace(
            "  # Strips", " Configuration: Alpha=9\n Run case: cruise CL=0.1 Cnb=5\n  # Strips"
        ),
        {"alpha": [2], "CL": [0.7], "Cnb": [0.1]},
    ),
    "AeroDyn, in another order": (
        " 1 NumTabs\n 2 Re\n 1 NumAlf\n! Alpha Cd Cl Cpmin\n! (deg) (-) (-) (-)\n 4 0.01 0.8 -1.6\n",
        {"alpha": [4], "CL": [0.8], "CD": [0.01], "Cpmin": [-1.6]},
    ),
    "AeroDyn": (
        "! AirfoilInfo\n  2 NumTabs\n" + AERODYN.format(0.75) + AERODYN.format(1.5),
        {"Re": [7.5e5, 7.5e5, 1.5e6, 1.5e6], "CL": [0.2, 0.3] * 2},
    ),
}


@pytest.mark.parametrize(("end", "space"), [("\n", " "), ("\r\n", "\u00a0")])
@pytest.mark.parametrize("kind", FILES)
def test_each_programs_values_stand_under_their_names(saved, kind, end, space):
    text, expected = FILES[kind]
    table = read_table(saved(text.replace("\n", end).replace(" ", space)))
    assert table.results(table.locate(list(expected))).T.tolist() == list(expected.values())


def test_the_lift_of_a_vspaero_polar_is_the_total(saved):
    rows = "".join(f"0 0.1 {a} 10 {a / 1e4} {a / 11} {a / 10} 0.0{a} 0.9{a}\n" for a in range(6))
    data = assemble([saved("Beta Mach AoA Re/1e6 CLo CLi CLtot CDtot E\n" + rows)], outputs="CL")
    assert data.levels[0].y[:, 0].tolist() == [a / 10 for a in range(6)]
    assert set(data.space.names) - set(data.space.constants) == {"AoA"}


@pytest.mark.parametrize("names", [{}, {"inputs": "alpha"}])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("alpha,CL\n1,18.4%\n2,12.5\n", "line 3, column CL, holds 12.5, but other cells are in per cent"),
        ("alpha,CL\n1,0.1\0\n2,0.2\n\n", "not a text file"),
        ("alpha,0,2,4\nCL,0.2,0.4,0.6\n", "is transposed"),
        ("name,run 1,run 2\nalpha,0,2\nCL,0.2,0.4\n", "is transposed"),
        ("alpha,CL_M0.2,CL_M0.4\n0,0.2,0.3\n2,0.4,0.5\n", "a column for each setting"),
        ("alpha,Re=1e5,Re=2e5\n0,0.2,0.3\n2,0.4,0.5\n", "a column for each setting"),
        ("alpha/Mach,0.2,0.4\n0,0.2,0.3\n2,0.4,0.5\n4,0.6,0.7\n", "a column for each setting"),
        (",0.2,0.4\n0,0.2,0.3\n2,0.4,0.5\n4,0.6,0.7\n", "a column for each setting"),
        ('VARIABLES="alpha" "CL"\nZONE I=4\n0\n1\n2\n3\n', "has 2 points of 2 values, but says 4"),
        (" 1 NumTabs\n 2 Re\n 1 NumAlf\n 4 0.8 0.01 -1.6\n", "does not name its columns"),
        ("alpha,CL\n[deg],[-]\n1,0.1\nalpha,CL\n[rad],[-]\n0.1,0.6\n", r"line 5 gives alpha in \[rad\]"),
    ],
)
def test_what_cannot_be_read_rightly_gets_a_message_with_its_cause(saved, names, text, message):
    with pytest.raises(lofty.DataError, match=message):
        assemble([saved(text)], outputs="CL", **names)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("name", ["Klappenhöhe", "alpha (°)", "flèche", "µ", "Fläche [m²]", "Ø", "x"])
@pytest.mark.parametrize("rows", [1, 200])
def test_names_survive_the_encodings_that_excel_writes(saved, encoding, name, rows):
    assert list(lofty.read(saved(f"{name};CL\r\n" + "1,5;0,2\r\n" * rows, encoding=encoding))) == [name, "CL"]


def speeds(header, units=""):
    return f"{header},CL\n" + (f"{units},[-]\n" if units else "") + "1,0.1\n2,0.2\n4,0.3\n"


@pytest.mark.parametrize("names", [False, True])
@pytest.mark.parametrize(
    ("low", "high"),
    [
        (("alpha", "[rad]"), ("alpha", "[deg]")),
        (("alpha", "rad"), ("alpha (°)",)),
        (("alpha_rad",), ("alpha", "degrees")),
        (("V", "km/h"), ("V", "m/s")),
        (("V (km/h)",), ("V (m/s)",)),
        (("V [kts]",), ("V", "(m/s)")),
    ],
)
def test_units_that_differ_stop_every_door(saved, tmp_path, low, high, names):
    low, top = saved(speeds(*low), "a.csv"), saved(speeds(*high), "b.csv")
    space = assemble([top], outputs="CL").space
    for door in (
        lambda: assemble([low, top], outputs="CL", inputs=[high[0]] if names else None),
        lambda: assemble([tmp_path], outputs="CL"),
        lambda: points_in(read_table(low), space),
        lambda: points_in(lofty.read(low), space),
        lambda: take_rows(low, space, ["CL"], ["high"]),
    ):
        with pytest.raises(lofty.DataError, match="Convert it"):
            door()


@pytest.mark.parametrize("low", [("V (m/s)",), ("V", "[m/sec]"), ("V",), ("V_mps",)])
def test_the_same_unit_may_be_written_in_any_place(saved, low):
    data = assemble([saved(speeds(*low), "a.csv"), saved(speeds("V", "m/s"), "b.csv")], outputs="CL")
    assert (data.space.names, data.space.units, data.levels[0].x[:, 0].tolist()) == (
        ("V",),
        ("m/s",),
        [1, 2, 4],
    )


def test_radians_do_not_pass_for_the_degrees_that_go_without_saying(saved):
    radians = saved("alpha  CL\n[rad]  [-]\n0.1  0.6\n0.2  1.1\n")
    with pytest.raises(lofty.DataError, match=r"Convert it to \[deg\]"):
        take_rows(radians, Space.from_bounds({"alpha": (-4, 12)}), ["CL"], ["high"])
    with pytest.raises(lofty.DataError, match=r"Convert it to \[deg\]"):
        assemble([radians, pd.DataFrame({"alpha": [0, 10], "CL": [0, 1]})], outputs="CL")
    assert len(take_rows(radians, Space.from_bounds({"alpha": (0, 0.3)}), ["CL"], ["high"])["high"]) == 2


def test_a_merged_cell_fills_its_rows_and_a_hidden_row_is_pointed_out(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["A title"])
    sheet = book.create_sheet("Runs")
    for row in [["Mach", "alpha", "CL"], [None, "deg", "-"], [0.2, 0, 0.1], [None, 1, 0.2], [0.3, 0, 9.9]]:
        sheet.append(row)
    sheet.merge_cells("A1:A2")
    sheet.merge_cells("A3:A4")
    sheet.row_dimensions[5].hidden = True
    book.save(tmp_path / "a.xlsx")
    with pytest.warns(lofty.DataWarning, match=r"hidden or filtered rows \(5\)"):
        data = assemble([tmp_path / "a.xlsx"], outputs="CL")
    assert np.array_equal(data.levels[0].x, [[0.2, 0], [0.2, 1], [0.3, 0]])
    assert "hidden" in data.notes[0]
