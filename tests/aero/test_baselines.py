import numpy as np
import pytest

from lofty.aero.airfoil.baselines import load_baseline, naca_outline
from lofty.aero.airfoil.section import Section, cosine_spacing, naca0012
from lofty.errors import DataError

X = cosine_spacing(101)
OUTLINE = naca_outline("2412", cosine_spacing(41))


def lines(points, between=" "):
    return "".join(f"{x:.6f}{between}{y:.6f}\n" for x, y in points)


def test_naca_0012_has_the_published_ordinates():
    upper, lower = load_baseline("NACA 0012")(np.array([0.025, 0.1, 0.3, 0.8, 1.0]))
    published = [0.02615, 0.04683, 0.06002, 0.02623, 0.00126]  # Abbott and von Doenhoff
    assert upper == pytest.approx(published, abs=1e-5)
    assert lower == pytest.approx(-upper)


@pytest.mark.parametrize(("code", "camber", "crest"), [("naca4412", 0.04, 0.4), (23012, 0.0184, 0.15)])
def test_a_code_gives_its_camber_and_thickness(code, camber, crest):
    x = np.linspace(0.1, 1, 181)
    upper, lower = load_baseline(code)(x)
    assert (upper + lower).max() / 2 == pytest.approx(camber, abs=3e-4)
    assert x[np.argmax(upper + lower)] == pytest.approx(crest, abs=0.02)
    assert (upper - lower).max() == pytest.approx(0.12, abs=5e-4)


def test_the_default_is_the_naca_0012_stretched_to_a_sharp_edge():
    stretch = 1.008930411365  # Where NACA's own formula closes.
    expected = naca_outline("0012", X * stretch)[: len(X), 1][::-1] / stretch
    assert naca0012(X)[0] == pytest.approx(expected, abs=1e-7)


def test_a_cst_term_moves_only_its_own_surface_up():
    x = np.array([0.25])
    upper, lower = Section(cst=[0, 0, 0, 0, 0.1, 0]).surfaces(x)
    assert upper == naca0012(x)[0]
    assert lower - naca0012(x)[1] == pytest.approx(0.1 * 0.5 * 0.75 * 2 * 0.25 * 0.75)


@pytest.mark.parametrize(
    "text",
    [
        "NACA 2412\n" + lines(OUTLINE),
        lines(OUTLINE),
        "\ufeff" + lines(OUTLINE).replace("\n", "\r\n"),
        "x,y\n" + lines(OUTLINE, ",") + "\nFrom a drawing of 1933\n",
        "clockwise\n" + lines(OUTLINE[::-1]),
        "millimetres\n" + lines(OUTLINE * 250 + [40, 0]),
        "closed\n1.0000838 0\n" + lines(OUTLINE) + "1.0000838 0\n",
        "Lednicer\n 41. 41.\n\n" + lines(OUTLINE[40::-1]) + "\n" + lines(OUTLINE[40:]),
        "dense\n" + lines(naca_outline("2412", cosine_spacing(200))),
    ],
    ids=lambda text: text.split()[0].strip("\ufeff"),
)
def test_every_layout_gives_the_same_airfoil(tmp_path, text):
    (path := tmp_path / "foil.dat").write_text(text, encoding="utf-8")
    assert np.array(load_baseline(path)(X)) == pytest.approx(np.array(load_baseline("2412")(X)), abs=1e-4)


def test_a_zigzag_at_the_nose_is_ignored(tmp_path):
    (path := tmp_path / "foil.dat").write_text(lines(np.insert(OUTLINE, 40, [0.0015, -0.001], axis=0)))
    assert np.array(load_baseline(path)(X)) == pytest.approx(np.array(load_baseline("2412")(X)), abs=3e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has 0 lines"),
        ("name\n" + lines(OUTLINE[:20]) + "0.5 O.04\n" + lines(OUTLINE[20:]), "line 22"),
        ("name\n" + lines(OUTLINE[:20]) + "0.5 nan\n" + lines(OUTLINE[20:]), "line 22"),
        ("name\n41 45\n" + lines(OUTLINE[40::-1]) + lines(OUTLINE[40:]), "announces 86 points"),
        (lines(OUTLINE[:60]), "round the nose and back"),
        (lines(OUTLINE[:41]), "round the nose and back"),
        (lines(np.random.default_rng(0).permutation(OUTLINE)), "round the nose and back"),
        (lines(OUTLINE * [1, 0]), "thickness"),
        ("1 0\n" * 20, "round the nose and back"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    (path := tmp_path / "foil.dat").write_text(text)
    with pytest.raises(DataError, match=message) as caught:
        load_baseline(path)
    assert "foil.dat" in str(caught.value)


@pytest.mark.parametrize("name", ["NACA 241", "NACA 2012", "NACA 23112", "NACA 2400", "no-such-file.dat"])
def test_a_bad_code_is_refused(name):
    with pytest.raises(DataError, match=name):
        load_baseline(name)
