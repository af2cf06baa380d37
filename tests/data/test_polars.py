import numpy as np
import pytest

import lofty
from lofty.rows.assembly import assemble

ANGLES = np.arange(-2.0, 8)


def polar(path, airfoil="NACA 2412", re=0.5, ncrit=9.0, lift=0.2, kind="1 1 Reynolds number fixed"):
    rows = "".join(f"{a:8.3f}{lift + 0.1 * a:9.4f}{0.01 / re:10.5f}{0.5:9.4f}\n" for a in ANGLES)
    path.write_text(
        f"\n       XFOIL         Version 6.99\n\n Calculated polar for: {airfoil}\n\n"
        f" {kind}          Mach number fixed\n\n xtrf =   1.000 (top)        1.000 (bottom)\n"
        f" Mach =   0.100     Re = {re:9.3f} e 6     Ncrit = {ncrit:7.3f}\n\n"
        f"   alpha    CL        CD     Top Xtr\n  ------ -------- --------- --------\n{rows}"
    )
    return path


def test_a_polar_gains_re_and_mach(tmp_path):
    frame = lofty.read(polar(tmp_path / "a.pol"))
    assert frame.iloc[-1].to_dict() == {
        "alpha": 7,
        "CL": 0.9,
        "CD": 0.02,
        "Top_Xtr": 0.5,
        "Re": 5e5,
        "Mach": 0.1,
    }


def test_a_polar_copied_from_a_web_page(tmp_path):
    path, copy = polar(tmp_path / "a.pol"), tmp_path / "b.pol"
    copy.write_text(path.read_text().replace("Top Xtr", "Top\u00a0Xtr"), encoding="utf-8")
    assert lofty.read(copy).equals(lofty.read(path))


def test_numbers_that_touch_or_overflow(tmp_path):
    path = polar(tmp_path / "a.pol")
    path.write_text(path.read_text() + " -10.000-100.5000**********   0.5000\n")
    np.testing.assert_equal(lofty.read(path).iloc[-1, :4].to_numpy(), [-10, -100.5, np.nan, 0.5])


def test_a_fixed_lift_polar_has_its_own_re_in_each_row(tmp_path):
    frame = lofty.read(polar(tmp_path / "a.pol", lift=0.3, kind="2 1 Reynolds number ~ 1/sqrt(CL)"))
    np.testing.assert_allclose(frame.Re * np.sqrt(frame.CL), 5e5)


@pytest.mark.parametrize(
    ("text", "last"),
    [
        (
            "xflr5 v6.61\n Calculated polar for: A\n Mach = 0.000  Re = 0.200 e 6  Ncrit = 9.000\n"
            " alpha CL Chinge XCp\n 1.000 0.3000 0.0100 0.0000 0.0000 0.2500\n",
            {"alpha": 1, "CL": 0.3, "Chinge": 0.01, "XCp": 0.25, "Re": 2e5, "Mach": 0},
        ),
        (
            "Xfoil polar. Reynolds number fixed. Mach  number fixed\nAirfoil,a\nReynolds number,50000\n"
            "Ncrit,9\nMach,0\nMax Cl/Cd alpha,3.75\n\nAlpha,Cl\n1.000,0.3000\n",
            {"Alpha": 1, "Cl": 0.3, "Re": 5e4, "Mach": 0},
        ),
        (
            '# Tunnel\nvariables="alpha, deg","cl"\nzone, t="smooth"\n0. .1\nzone, t="rough"\n2. -.3\n',
            {"alpha, deg": 2, "cl": -0.3, "zone": "rough"},
        ),
        (
            "%eval_id interface w mass \n1  NO_ID  0.6  1.5 \n",
            {"eval_id": 1, "interface": "NO_ID", "w": 0.6, "mass": 1.5},
        ),
        (
            "# Forces\n# lRef : 1\n#\n# Time \tCd \tCl(f) \n1 \t1e-2\t3e-1\n",
            {"Time": 1, "Cd": 0.01, "Cl(f)": 0.3},
        ),
        (
            '"Inner_Iter",   "rms[Rho]"  ,  "CD"  \n   0,   -1.5,   0.2\n',
            {"Inner_Iter": 0, "rms[Rho]": -1.5, "CD": 0.2},
        ),
    ],
)
def test_other_programs(tmp_path, text, last):
    (tmp_path / "a").write_text(text)
    assert lofty.read(tmp_path / "a").iloc[-1].to_dict() == last


def test_a_folder_or_a_glob_is_one_table_of_sweeps(tmp_path):
    for re in (0.1, 0.3, 1.0):
        polar(tmp_path / f"re{re}.pol", re=re)
    (tmp_path / "README.md").write_text("Polars of 3 March")
    (tmp_path / "naca2412.dat").write_text("NACA 2412\n1.0 0.0\n0.0 0.0\n1.0 0.0\n")
    assert lofty.read(tmp_path).equals(lofty.read(tmp_path / "*.pol"))
    for level in (tmp_path, lofty.read(tmp_path)):
        data = assemble([level], outputs="cl")
        assert (data.space.names, data.space.log.tolist()) == (("alpha", "Re"), [False, True])
        assert np.bincount(data.levels[0].run).tolist() == [10, 10, 10]


@pytest.mark.parametrize("change", [{"airfoil": "NACA 4412"}, {"ncrit": 5.0}])
def test_different_cases_need_their_own_inputs(tmp_path, change):
    polar(tmp_path / "a.pol")
    polar(tmp_path / "b.pol", **change)
    with pytest.raises(lofty.DataError, match=r"a\.pol and .*b\.pol differ in .*inputs\.csv"):
        lofty.read(tmp_path)
    for listing, message in (("a.pol,2", r"no row for b\.pol"), ("a.pol,2\nb.pol,2", "differ in")):
        (tmp_path / "inputs.csv").write_text(f"file,camber\n{listing}\n")
        with pytest.raises(lofty.DataError, match=message):
            lofty.read(tmp_path)
    (tmp_path / "inputs.csv").write_text("file,camber\na.pol,2\nb.pol,4\n")
    assert lofty.read(tmp_path).camber.tolist() == [2] * 10 + [4] * 10
    assert assemble([tmp_path], outputs="CL").space.names == ("camber", "alpha")


def test_files_that_differ_only_in_their_results_do_not_merge(tmp_path):
    polar(tmp_path / "flap0.pol")
    polar(tmp_path / "flap10.pol", lift=0.7)
    with pytest.raises(lofty.DataError, match="different CL at the same alpha"):
        assemble([tmp_path], outputs="CL")


def test_a_pattern_that_the_shell_expanded_is_noticed(tmp_path):
    with pytest.raises(lofty.DataError, match="pattern in quotes"):
        assemble([polar(tmp_path / f"{re}.pol", re=re) for re in (1, 2, 3)], outputs="CL")


def test_an_error_in_a_folder_names_the_file(tmp_path):
    (tmp_path / "a.csv").write_text("alpha,CL\n1,0.1\n")
    (tmp_path / "b.csv").write_text("cl,ALPHA\n0.2,2\n0.3,three\n")
    with pytest.raises(lofty.DataError, match=r"b\.csv: line 3 of column alpha holds 'three'"):
        assemble([tmp_path], outputs="CL")


@pytest.mark.parametrize(
    ("name", "header_values"),
    [
        ("airfoiltools_clarky.csv", [5e5, 0]),
        ("dakota_tabular.dat", []),
        ("openfoam_coefficient.dat", []),
        ("openfoam_forceCoeffs.dat", []),
        ("su2_history.csv", []),
        ("tmr_CLCD_Ladson_expdata.dat", []),
        ("tmr_n0012clcd_cfl3d_sa.dat", []),
        ("xflr5_6.09_mh45.txt", [1.5e5, 0]),
        ("xflr5_6.61_e387.txt", [2e5, 0]),
        ("xfoil_6.90_e387.pol", [1e5, 0]),
        ("xfoil_6.96_clarky.txt", [1e5, 0]),
        ("xfoil_6.99_naca4412.txt", [3.5e6, 0]),
        ("xfoil_7.02_rae2822_inviscid.txt", []),
    ],
)
def test_real_files_read_to_every_number_in_them(shared, name, header_values):
    path = shared / "data" / "files" / name
    rows = []
    for line in path.read_text().splitlines():
        try:
            row = [float(word) for word in line.replace(",", " ").replace("NO_ID", "").split()]
        except ValueError:
            continue
        rows += [(row[:9] + row[11:] if "6.61" in name else row) + header_values] if row else []
    assert lofty.read(path).select_dtypes("number").to_numpy().tolist() == rows
