"""Tables under headings that give values are one table with those columns."""

import numpy as np
import openpyxl
import pytest

import lofty
from lofty.rows.assembly import assemble

ROWS = ("0 0.1\n2 0.3\n4 0.5\n", "0 0.2\n2 0.4\n4 0.7\n")
LIFT = [0.1, 0.3, 0.5, 0.2, 0.4, 0.7]
LAYOUTS = {
    "a header under each": "{0}\nalpha CL\n{2}\n{1}\nalpha CL\n{3}",
    "one header above all": "alpha CL\n{0}\n{2}{1}\n{3}",
    "comments": "# {0}\n# alpha CL\n{2}\n\n# {1}\n{3}",
    "titles and units": "9x6 (9x6.dat) 1/2/20\n\nPOLAR\n{0}\nalpha CL\n(deg) (-)\n{2}"
    "POLAR\n{1}\nalpha CL\n(deg) (-)\n{3}",
    "Tecplot": 'variables="alpha","CL"\nzone t="{0}"\n{2}zone t="{1}"\n{3}',
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("PROP RPM =   3000", "PROP RPM =   4000", {"PROP RPM": (3000, 4000)}),
        ("Reynolds Number: 1e4", "Reynolds Number: 1.6e5", {"Reynolds Number": (1e4, 1.6e5)}),
        ("Re=6 million, flap=-.5", "Re=200k, flap=10", {"Re": (6e6, 2e5), "flap": (-0.5, 10)}),
        (
            "NACA 0012 at flap = 5 deg M=0.3",
            "NACA 0012 at flap = 7 deg M=0.3",
            {"flap": (5, 7), "M": (0.3, 0.3)},
        ),
        ("Polar Re = 0.5 e 6", "Polar Re = 3x10^6", {"Re": (5e5, 3e6)}),
        ("flap = 2,5", "flap = 7,5", {"flap": (2.5, 7.5)}),
    ],
)
def test_each_row_gets_the_values_above_it(saved, layout, first, second, expected):
    frame = lofty.read(saved(LAYOUTS[layout].format(first, second, *ROWS))).drop(
        columns="zone", errors="ignore"
    )
    wanted = {name: np.repeat(values, 3).tolist() for name, values in expected.items()}
    assert frame.to_dict("list") == {"alpha": [0, 2, 4] * 2, "CL": LIFT} | wanted


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("10^6", 1e6),
        ("3×10⁵", 3e5),
        ("1.5*10**6", 1.5e6),
        ("2·10^6", 2e6),
        ("4 x 10^-2", 0.04),
        ("10⁻³", 1e-3),
    ],
)
def test_a_power_of_ten_is_read_however_it_is_written(tmp_path, written, value):
    (tmp_path / "t.txt").write_text(f"Re = 5\na CL\n0 0.1\nRe = {written}\n0 0.2\n", encoding="utf-8")
    assert lofty.read(tmp_path / "t.txt").to_dict("list") == {"a": [0, 0], "CL": [0.1, 0.2], "Re": [5, value]}


@pytest.mark.parametrize(
    "lines",
    [
        "flap = up",
        "flap = –4",
        "flap = 1/2",
        "flap = 2^3",
        "flap = 2*5",
        "Re = 2e6, flap = up",
        "flap = 5\n# CL a",
    ],
)
def test_rows_never_keep_the_last_heading_because_their_own_cannot_be_read(tmp_path, lines):
    text = f"# Re = 1e6, flap = 10\n# a CL\n0 0.1\n# {lines}\n0 0.2\n# flap = 20\n0 0.3\n"
    (tmp_path / "t.txt").write_text(text, encoding="utf-8")
    with pytest.raises(
        lofty.DataError, match=r"line 4 gives flap, but not as a number|line 5 puts the columns"
    ):
        lofty.read(tmp_path / "t.txt")


def test_the_titles_of_zones_may_differ_in_letter_case(tmp_path):
    (tmp_path / "t.dat").write_text('variables=x,cp\nzone t="alpha=0"\n0 1\nzone t="Alpha=2"\n0 3\n')
    assert lofty.read(tmp_path / "t.dat").alpha.tolist() == [0, 2]


@pytest.mark.parametrize("separator", ",;\t")
def test_a_value_may_be_in_the_cell_beside_its_name(saved, separator):
    text = "Mach =,0.3,\na,CL,CD\n0,0.1,0.01\n,,\nMach =,0.5,\na,CL,CD\n0,0.2,0.02\n"
    assert lofty.read(saved(text.replace(",", separator))).Mach.tolist() == [0.3, 0.5]


def test_a_value_holds_until_it_is_stated_anew(saved):
    text = "Re=1e5\nflap=0\nalpha,CL\n0,0.1\nflap=5\n0,0.2\nRe=2e5\nflap=0\n0,0.3\n"
    assert lofty.read(saved(text)).to_numpy().tolist() == [
        [0, 0.1, 1e5, 0],
        [0, 0.2, 1e5, 5],
        [0, 0.3, 2e5, 0],
    ]


def test_what_else_headings_say_is_kept(saved):
    text = "Re=1e5, clean\nalpha,CL\n0,0.1\nRe=2e5, clean\n0,0.2\nRe=2e5, rough, grit=80\n0,0.3\n"
    assert lofty.read(saved(text))["case"].tolist() == ["clean", "clean", "rough grit=80"]


def test_a_spreadsheet_follows_the_same_rule(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Re =", 1e5],
        ["alpha", "CL"],
        [0, 0.1],
        [2, 0.3],
        [],
        ["Re =", 2.5e5],
        ["alpha", "CL"],
        [0, 0.2],
    ):
        book.active.append(row)
    book.save(tmp_path / "polars.xlsx")
    assert lofty.read(tmp_path / "polars.xlsx").to_numpy().tolist() == [
        [0, 0.1, 1e5],
        [2, 0.3, 1e5],
        [0, 0.2, 2.5e5],
    ]


def test_a_row_with_a_label_is_no_heading(saved):
    text = "# span = 2\nconfig,alpha,CL\nclean,0,0.1\nspan=3,0,0.2\nclean,2,0.3\nspan=4,2,0.4\nclean,4,0.5\n"
    assert lofty.read(saved(text))["CL"].tolist() == [0.1, 0.2, 0.3, 0.4, 0.5]


def test_a_missing_value_may_touch_the_number_before_it(saved):
    frame = lofty.read(saved("V J Ct\n1.0 0.1 0.15\n2.0 0.2-NaN\n3.0 0.3 0.13\n"))
    assert (frame["J"].tolist(), frame["Ct"].isna().tolist()) == ([0.1, 0.2, 0.3], [False, True, False])


def test_what_is_stated_with_each_reynolds_number_is_no_input(saved):
    first, second = "Reynolds Number: 1e4\nStall AOA (deg): 6", "Reynolds Number: 2e4\nStall AOA (deg): 9"
    data = assemble([saved(LAYOUTS["a header under each"].format(first, second, *ROWS))], outputs="CL")
    assert data.space.names == ("alpha", "Reynolds Number")
    assert "Stall AOA (deg) (stated with each Reynolds Number)" in data.notes[0]


def test_each_zone_of_pressures_is_a_run(saved):
    zones = (f'zone t="Re=3 million, alpha={a}"\n0.1 {-a}\n0.5 {-a / 2}\n0.9 0.1\n' for a in (0, 4, 8))
    path = saved('variables="x/c","cp"\n' + "".join(zones))
    runs = assemble([path], fields="Cp").fields[0].levels[0]
    assert (runs.x.tolist(), runs.values[:, 1].tolist()) == ([[0], [4], [8]], [0, -2, -4])
    with pytest.raises(lofty.DataError, match="several runs, at different alpha"):
        lofty.read_field(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("V = 10 m/s\na b\n0 1\nV = 50 km/h\n0 2\n", r"V in \[km/h\] and in \[m/s\]"),
        ("RPM = 3,000\na b\n0 1\nRPM = 4,000\n0 2\n", "could mean 3 or 3000"),
        ("Re=1e5\na b\n0 1\n1 1\nRe=2e5\nb a\n0 2\n", "line 6 .*interrupts"),
        ("Re=1e5\n0 1\nRe=2e5\n0 2\n", "no header"),
    ],
)
def test_headings_that_leave_doubt_get_a_message(saved, text, message):
    with pytest.raises(lofty.DataError, match=message):
        lofty.read(saved(text))


@pytest.mark.parametrize(
    ("name", "column", "tables"),
    [
        ("tmr_CP_Ladson", "alpha", 9),
        ("apc_PER3_10x7SF", "PROP RPM", 18),
        ("cactus_NACA_0015", "Reynolds Number", 11),
    ],
)
def test_published_files(shared, name, column, tables):
    assert lofty.read(shared / f"data/files/{name}.dat")[column].nunique() == tables
