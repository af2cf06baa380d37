import contextlib
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lofty
from lofty import limits
from lofty.io.formats import delimited, polars, tecplot
from lofty.io.readers import read_table, read_tables
from lofty.io.writing import write_csv
from lofty.rows.assembly import assemble

NAMES = ["alpha", "Re", "CL"]
VALUES = [[-2.5, 200000, -0.05], [0, 500000, 0.225], [4.125, 1500000, 0.001]]
ROWS = "-2.5,200000,-0.05\n0,500000,0.225\n4.125,1500000,0.001\n"
CLEAN = "alpha,Re,CL\n" + ROWS
SPACED = ROWS.replace(",", "  ")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SPELLINGS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "tabs and spaces": "alpha Re CL\n" + ROWS.replace(",", "\t"),
    "doubled tabs": CLEAN.replace(",", "\t\t"),
    "no-break spaces": CLEAN.replace(",", " \u00a0"),
    "decimal commas": GERMAN,
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands points": "alpha;Re;CL\n-2,5;200.000;-0,05\n0;500.000;0,225\n4,125;1.500.000;0,001\n",
    "grouped": "alpha\tRe\tCL\n-2,5\t200 000\t-0,05\n0\t500\u00a0000\t0,225\n4,125\t1 500 000\t0,001\n",
    "thousands commas": 'alpha,Re,CL\n-2.5,"200,000",-0.05\n0,"500,000",0.225\n4.125,"1,500,000",0.001\n',
    "Fortran": "alpha Re CL\n-2.5D+00 2.0D+05 -5.0d-02\n0. 5.0E5 .225\n+4.125 1.5D6 1.0D-03\n",
    "per cent and minus signs": "alpha,Re,CL\n−2.5,200000,-5%\n0,500000,22.5%\n4.125,1500000,0.1 %\n",
    "brackets for minus": CLEAN.replace("-0.05", "(0.05)"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n") + "\x1a",
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Tunnel test 12, wing A, clean\n\n" + CLEAN,
    "title of three words": "Wind tunnel test\nalpha Re CL\n" + SPACED,
    "padded title": "Tunnel test,,\nMach,0.2,\n,,\n" + CLEAN + ",,\n,,\n",
    "settings above": "Date,2024\nMach,0.2\nChord,0.3\nSpan,1.2\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "units": "alpha,Re,CL\ndeg,-,[-]\n" + ROWS,
    "units in words": "alpha,Re,CL\ndegrees,chords,none\n" + ROWS,
    "extremes": CLEAN + "max,1500000,0.225\n",
    "group names": "Inputs,,Results\n" + CLEAN,
    "comments": "# a,b,c\n% more\n" + CLEAN.replace("\n0,", "\n\n# 1,2,3\n0,"),
    "long preamble": "# licence\n" * 700 + CLEAN,
    "remark after a row": CLEAN.replace("0.225", "0.225  # repeated, twice"),
    "quoted and padded": ' "alpha" ,  " Re ","CL"\n' + ROWS.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": "alpha,Re,CL\n" + ROWS.replace("\n", ",\n"),
    "joined files": CLEAN.replace("\n0,", "\nalpha,Re,CL\n0,"),
    "footer": CLEAN + "End of test\n",
    "summary": CLEAN + "Mean,733333,0.06\n",
    "savetxt header": "# alpha,Re,CL\n" + SPACED,
    "savetxt delimiter": "# alpha Re CL\n" + ROWS,
    "Markdown": "| alpha | Re | CL |\n|---|--:|---|\n"
    + "".join(f"| {a} | {b} | {c} |\n" for a, b, c in VALUES),
}


def written(folder, text, name="table.csv", encoding="utf-8"):
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_table(tmp_path, spelling):
    frame = lofty.read(written(tmp_path, SPELLINGS[spelling]))
    assert list(frame) == NAMES
    assert frame.to_numpy().tolist() == VALUES


def test_a_first_row_without_a_number_is_no_row_of_units(tmp_path):
    text = "tip,fin,cant\nplain,tall,\nwinglet,tall,50\n"
    assert lofty.read(written(tmp_path, text)).tip.tolist() == ["plain", "winglet"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_windows_encodings(tmp_path, encoding):
    table = read_table(written(tmp_path, CLEAN.replace("alpha", "alpha (°)"), encoding=encoding))
    assert table.points(table.locate(NAMES)).tolist() == VALUES


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda frame, path: frame.to_csv(path)),
        ("a.csv", lambda frame, path: frame.to_csv(path, index_label=False)),
        ("a.txt", lambda frame, path: path.write_text(frame.to_string())),
        ("a.txt", lambda frame, path: np.savetxt(path, frame)),
        ("a.txt", lambda frame, path: np.savetxt(path, frame, header="alpha Re CL")),
        ("a.csv", lambda frame, path: pd.DataFrame(frame.to_numpy()).to_csv(path)),
        ("a.csv", lambda frame, path: pd.DataFrame(frame.to_numpy()).to_csv(path, index=False)),
        ("a.xlsx", lambda frame, path: frame.to_excel(path)),
        ("a.xlsx", lambda frame, path: frame.to_excel(path, startrow=3, startcol=2, index=False)),
    ],
)
def test_what_pandas_and_numpy_write(tmp_path, name, write):
    write(pd.DataFrame(VALUES, columns=NAMES), tmp_path / name)
    runs = assemble([tmp_path / name], inputs=NAMES[:2], outputs="CL").levels[0]
    assert np.c_[runs.x, runs.y].tolist() == VALUES


def test_a_workbook_with_two_tables_asks_which(tmp_path):
    path = tmp_path / "tunnel.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Tested in March"]}).to_excel(book, sheet_name="Notes", index=False)
        for sheet, lift in (("Clean", 1.234), ("Flap", 2.345)):
            pd.DataFrame({"alpha": [1], "CL": [lift]}).to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(lofty.DataError, match=r"Clean, Flap.*tunnel\.xlsx#Clean"):
        lofty.read(path)
    assert lofty.read(f"{path}#flap").CL.tolist() == [2.345]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("alpha;CL\n1;1,234\n2;2,345\n", r"line 2, column CL, holds 1,234, which could mean 1.234 or 1234"),
        ("alpha;CL\n1;0.5\n2;1,234\n", "line 3.*could mean"),
        ("alpha,CL\n1,5,0,25\n2,5,0,35\n", "line 2 has 4 values.*decimal commas"),
        (CLEAN + "5,1,2,3\n", "line 5 has 4 values"),
        ("alpha Re CL\n" + SPACED + "5 0.3\n", "line 5 has 2 values"),
        (CLEAN + "Flap down\n" + ROWS, "line 5 .*interrupts"),
        (CLEAN + "CL,Re,alpha\n" + ROWS, "line 5 .*interrupts"),
        (CLEAN + "CL,Re,alpha\n" + "1,2,\n" * 9, "line 5 .*interrupts"),
        (CLEAN + "a,b,c,d\n" + "1,2,3,4\n" * 9, "line 5 .*interrupts"),
        ("1,2\n3,4\n" + ROWS * 3, "line 1 has 2 values"),
        (CLEAN + "5,0.3\n" + ROWS, "line 5 has 2 values"),
        (CLEAN + "# Mach = 0.3\n" + ROWS, "line 5 .*interrupts"),
        ("alpha,CL\n0,0,1\n1,0,3\n", "decimal commas"),
        (CLEAN + '"open,1,2\n', "line 5 opens a quote"),
        ("\n\n", "is empty"),
        ("PK\x03\x04\0\0", "not a text file"),
    ],
)
def test_what_a_person_could_not_tell_is_refused(tmp_path, text, message):
    with pytest.raises(lofty.DataError, match=message):
        lofty.read(written(tmp_path, text))


def test_one_column_and_one_row(tmp_path):
    assert lofty.read(written(tmp_path, "alpha\n1,5\n2\n")).alpha.tolist() == [1.5, 2]
    assert lofty.read(written(tmp_path, "m,s\n1,5\n")).to_dict("list") == {"m": [1], "s": [5]}
    assert lofty.read(written(tmp_path, "alpha,CL\n")).shape == (0, 2)


def test_rows_with_gaps_and_notes_are_all_kept(tmp_path):
    text = 'note,alpha,CL,CD\nfirst,0,,\n"two\nlines, 3 4 5",1,n/a,#DIV/0!\n,2,0.4,0.01\nrun #4,3,0.5,0.02\n'
    frame = lofty.read(written(tmp_path, text))
    assert frame.alpha.tolist() == [0, 1, 2, 3]
    np.testing.assert_equal(frame.CL.to_numpy(), [np.nan, np.nan, 0.4, 0.5])


def test_a_stray_quote_within_a_cell(tmp_path):
    frame = lofty.read(written(tmp_path, 'alpha,CL,note\n0,0.1,6" chord\n1,0.2,6";"\n2,0.3,x\n'))
    assert frame.CL.tolist() == [0.1, 0.2, 0.3]
    with pytest.raises(lofty.DataError):
        lofty.read(written(tmp_path, 'a,b\n1,2\n3",4","\n5\n6"\n'))


def test_blocks_keep_the_decimal_mark_and_the_line_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_CELLS_IN_A_BLOCK", 4)
    tables = list(read_tables(written(tmp_path, "a;b\n0,5;1\n1;2\n1.000;3\n2.000;4\n\n1,234;x\n")))
    assert np.vstack([table.values for table in tables])[:, 0].tolist() == [0.5, 1, 1000, 2000, 1.234]
    with pytest.raises(lofty.DataError, match=r"row 5 \(line 7\) of column b holds 'x'"):
        tables[-1].points([1])


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    written(tmp_path, CLEAN, "tunnel.csv")
    with pytest.raises(lofty.DataError, match=r"Did you mean 'tunnel\.csv'"):
        lofty.read(tmp_path / "tunel.csv")


@pytest.mark.parametrize(
    ("limit", "value"),
    [("ROWS", 2), ("COLUMNS", 2), ("CELLS", 8), ("TEXT_BYTES", 20), ("LINE_CHARACTERS", 15)],
)
def test_limits(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(lofty.DataError, match=f"more than {value} .*limit"):
        lofty.read(written(tmp_path, CLEAN))


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n"])
@pytest.mark.parametrize(("limit", "value"), [("ROWS", 1_500), ("CELLS", 4_500)])
def test_a_long_file_is_refused_before_it_is_read(tmp_path, monkeypatch, end, limit, value):
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.setattr(delimited, "_CELLS_IN_A_BLOCK", 30)
    text = CLEAN + ROWS * 200 + "a row that would be refused\n" + ROWS * 800
    with pytest.raises(lofty.DataError, match=f"more than {value:,}"):
        lofty.read(written(tmp_path, text.replace("\n", end)))


def test_a_stray_cell_far_down_a_sheet_is_refused_before_loading(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "alpha", 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(lofty.DataError, match="XFD1048576"):
        lofty.read(tmp_path / "a.xlsx")


def test_written_text_is_no_formula_and_reads_back(tmp_path):
    frame = pd.DataFrame({"=1+1": [-0.1, 1 / 3], "<script>": ["@SUM(A1)", "-2+3"]})
    write_csv(frame, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines()[:2] == ["'=1+1,<script>", "-0.1,'@SUM(A1)"]
    assert lofty.read(tmp_path / "a.csv").to_dict("list") == frame.to_dict("list")


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=3),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), (" ", "."), (" ", ",")]),
)
def test_any_numbers_read_back_exactly(rows, style):
    delimiter, mark = style
    lines = [delimiter.join(f"{value:.17e}".replace(".", mark) for value in row) for row in rows]
    assert pd.concat(delimited.read([delimiter.join(NAMES), *lines], "f")).to_numpy().tolist() == rows


PIECES = [
    *',;\t|"#%-.= \n\n\n()',
    "1",
    "23",
    "0,5",
    "1.234",
    "e9999",
    "D-3",
    "nan",
    "alpha",
    "CL",
    "Mean",
    "²",
    "٣",
    "zone",
]
STARTS = {
    delimited: ["", CLEAN, "a b\n1 2\n"],
    tecplot: ["variables=", 'variables="a","b"\n'],
    polars: [
        "",
        "Mach = 0 Re = 1 e 6\nReynolds number ~ 1/CL\nalpha CL\n",
        "Mach = 0 Re = 1 e 6\nalpha CL Chinge XCp\n",
    ],
}


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from([(kind, start) for kind in STARTS for start in STARTS[kind]]),
    st.lists(st.sampled_from(PIECES), max_size=40),
)
def test_any_text_gives_a_table_or_a_message(case, pieces):
    kind, start = case
    text = start + "".join(pieces)
    with contextlib.suppress(lofty.DataError):
        lines = pd.concat(kind.read(io.StringIO(text), "f")).index
        assert lines.is_unique
        assert all(1 <= line <= text.count("\n") + 1 for line in lines)


@pytest.mark.parametrize("odd", [-0.0, 5e-324, 1e-5, 1e16, 1.7976931348623157e308, -float("inf")])
@pytest.mark.parametrize("columns", [1, 3])
def test_written_numbers_keep_every_digit(odd, columns, tmp_path):
    rows = [[value] * columns for value in (1 / 3, odd, 0.1 + 0.2)]
    write_csv(pd.DataFrame(rows, columns=NAMES[:columns]), tmp_path / "a.csv")
    lines = (tmp_path / "a.csv").read_text().splitlines()[1:]
    assert [[float(cell) for cell in line.split(",")] for line in lines] == rows


@pytest.mark.parametrize("word", ["plain", "no tip", "none"])
@pytest.mark.parametrize("blank", ["", "nan"])
@pytest.mark.parametrize("line", range(3))
@pytest.mark.parametrize("columns", [["tip", "cant"], ["cant", "tip"]])
def test_a_choice_alone_on_a_line_is_a_point(tmp_path, word, blank, line, columns):
    rows = [{"tip": "winglet", "cant": 30}, {"tip": "winglet", "cant": 45}]
    rows.insert(line, {"tip": word, "cant": np.nan})
    points = pd.DataFrame(rows)[columns]
    points.to_csv(file := tmp_path / "points.csv", index=False, na_rep=blank)
    assert lofty.read(file).fillna(-1).to_dict("list") == points.fillna(-1).to_dict("list")


def test_a_choice_alone_may_start_a_table_with_no_header(tmp_path):
    (file := tmp_path / "points.csv").write_text("plain,\nwinglet,30\n")
    assert lofty.read(file)[0].tolist() == ["plain", "winglet"]


@pytest.mark.parametrize("header", ["tip,alpha,CL", "case,a,y"])
def test_padded_captions_among_results_or_labels_are_no_points(tmp_path, header):
    (file := tmp_path / "runs.csv").write_text(f"Tunnel,,\n{header}\nA,1,2\nB,3,4\nEnd,,\n")
    assert lofty.read(file).to_numpy().tolist() == [["A", 1, 2], ["B", 3, 4]]


def test_none_in_every_row_is_a_choice_if_there_is_one_and_else_a_blank(tmp_path):
    (file := tmp_path / "runs.csv").write_text("flap,a,y\nnone,1,2\n")
    study = lofty.Study({"flap": {"choices": ["none", "split"], "was": "split"}, "a": (0, 4)}, ["y"])
    study.tell(file)
    file.write_text("flap,a,y\nsplit,2,None\n")
    study.tell(file)
    assert study.table()[["flap", "status"]].to_numpy().tolist() == [["none", "ok"], ["split", "failed"]]

    (low := tmp_path / "low.csv").write_text("flap,a,gap,y\nnone,1,None,2\nsplit,2,1,3\nsplit,3,2,5\n")
    file.write_text("flap,a,gap,y\nnone,1,None,2\nnone,3,None,4\n")
    when = {"gap": {"when": "flap == 'split'"}}
    data = assemble([low, file], inputs=["flap", "a", "gap"], outputs=["y"], some_bounds=when)
    assert data.space.choices == (("none", "split"), (), ())


@pytest.mark.parametrize("word", ["mean", "std", "total"])
@pytest.mark.parametrize("places", [[0], [2], [0, 4], [3, 4], [0, 1, 2, 3, 4]])
def test_a_choice_called_like_a_total_is_a_run(tmp_path, word, places):
    table = pd.DataFrame({"load": "peak", "alpha": [0, 4, 2, 6, 3], "CL": [0.1, 0.5, 0.7, 0.9, 1.3]})
    table.loc[places, "load"] = word
    table.to_csv(file := tmp_path / "runs.csv", index=False)
    assert lofty.read(file).to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize(
    "closing",
    [
        "Mean,3.3,1e6,0.43",
        "Total,10,1e6,1.3",
        "std,3.06,0,0.31",
        "Mean,,,0.4",
        "Total",
        "Mean,3,1e6,0.4\nStd,1,1,1",
    ],
)
def test_totals_below_choices_are_skipped(tmp_path, closing):
    rows = "E387,0,1e6,0.1\nE387,4,1e6,0.5\nS1223,6,1e6,0.7"
    (file := tmp_path / "runs.csv").write_text(f"airfoil,alpha,Re,CL\n{rows}\n{closing}\n")
    assert lofty.read(file)["CL"].tolist() == [0.1, 0.5, 0.7]


BEAMS = "steel,1,4,0.1\nalu,2,6,0.5\nsteel,6,5,0.7\nalu,3,9,0.9\n"
BEAM_HEADER = "material,thickness,span,deflection\n"


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Total,3,6,2.2\n"),
        ("", "Average,1.5,5,0.3\n"),
        ("", "Average,1.5,5,0.3\nTotal,3,6,2.2\nSource: lab 3,,,\n"),
        ("", "Source: lab 3,,,\n"),
        ("", "End,,,\n# by hand,,,\n"),
        ("Batch one,,,\n", ""),
        ("Batch one,,,\n,mm,m,mm\n", "End,,,\n"),
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_total_or_caption_that_may_be_a_run_is_skipped_with_a_warning(tmp_path, above, below, suffix):
    text = BEAM_HEADER + above + BEAMS + below
    file = (tmp_path / "runs").with_suffix(suffix)
    if suffix == ".csv":
        file.write_text(text)
    else:
        rows = [line.split(",") for line in text.splitlines()]
        pd.DataFrame(rows).to_excel(file, index=False, header=False)
    with pytest.warns(lofty.DataWarning, match="is skipped as a"):
        data = assemble([file], inputs=["material", "thickness", "span"], outputs="deflection")
    assert data.space.choices[0] == ("alu", "steel")
    assert len(data.levels[0]) == 4
    assert data.space.units[1] == ("mm" if "mm" in above else "")


def test_extremes_below_an_average_do_not_make_it_a_run(tmp_path):
    (file := tmp_path / "runs.csv").write_text(f"{BEAM_HEADER}{BEAMS}Average,1.5,5,0.3\nMax,6,9,0.9\n")
    with pytest.raises(lofty.DataError, match=r"line 6 .*interrupts the table"):
        lofty.read(file)


@pytest.mark.parametrize(
    "rows",
    [
        "winglet,30,1 plain,, winglet,45,2",
        "plain,, winglet,30,1 plain,,",
        "plain,nan,nan winglet,30,1 none,nan,nan",
        "mean,30,1",
    ],
)
def test_a_word_that_the_table_shows_to_be_a_choice_is_kept(tmp_path, rows):
    (file := tmp_path / "points.csv").write_text("\n".join(["tip,cant,height", *rows.split()]))
    assert lofty.read(file)["tip"].tolist() == [row.split(",")[0] for row in rows.split()]
