"""A run's field is the quantity that was named, or there is a message."""

import numpy as np
import pytest

import lofty

XY = '(title "P")\n(labels "Position" "{}")\n\n((xy/key/label "{}")\n0.0\t7\n0.5\t8\n)\n'
LOWER = '\n((xy/key/label "lower")\n0.0\t9\n)\n'
DUMP = (
    "#    s        x        y     Ue/Vinf    Dstar     Theta      Cf       H       H*        P    tau\n"
    "   0.00000  1.00000  0.00100  0.90000  0.007000  0.004000  0.001000    1.8000    1.6000  0.00300\n"
    "   1.00000  0.00000  0.00000  0.10000  0.000100  0.000050-10.000000    2.2000    1.6000  0.00000\n"
    "   2.00000  1.10000  0.00000  0.90000  0.010000  0.005000  0.000000    2.9000\n"
)
BLOCK = 'VARIABLES="x","Cp"\nZONE {}\n0 0.5\n1 2*7\n8\n'


def read(folder, file, text, *arguments):
    (folder / file).write_text(text)
    return lofty.read_field(folder / file, *arguments)


@pytest.mark.parametrize(
    ("file", "text", "name", "values", "coords"),
    [
        ("my_line_p_k.xy", "0 7 1\n1 8 2\n", "p", [7, 8], [0, 1]),
        ("my_line_p_k.xy", "0 7 1\n1 8 2\n", "k", [1, 2], [0, 1]),
        ("line_T_p_rgh.xy", "0 7 1\n1 8 2\n", "T", [7, 8], [0, 1]),
        ("line_p.xy", "0 0 0 7\n1 2 3 8\n", "p", [7, 8], [[0, 0, 0], [1, 2, 3]]),
        ("a.xy", XY.format("Pressure Coefficient", "wall"), "Cp", [7, 8], [0, 0.5]),
        ("a.xy", XY.format("Cp", "upper") + LOWER, "Cp", [7, 8, 9], [[0, 1], [0.5, 1], [0, -1]]),
        ("a.xy", XY.format("Cp", "flap") + LOWER, "Cp", [7, 8, 9], [[0, 0], [0.5, 0], [0, 1]]),
        (
            "a.csv",
            "nodenumber, x-coordinate, y-coordinate,pressure-coefficient, x-coordinate\n"
            "1,0,2,7,0\n2,1,3,8,1\n",
            "Cp",
            [7, 8],
            [[0, 2], [1, 3]],
        ),
        ("a.csv", "cellnumber,radius,T\n1,0.5,7\n2,0.6,8\n", "T", [7, 8], [0.5, 0.6]),
        ("a.csv", "T,Points:0,Points:1\n7,0,2\n8,1,3\n", "T", [7, 8], [[0, 2], [1, 3]]),
        ("a.csv", "X [m],Y [m],T\n0,2,7\n1,3,8\n", "T", [7, 8], [[0, 2], [1, 3]]),
        ("dump.txt", DUMP, "Cf", [0.001, -10, 0], [[1, 0, 0.001], [0, 1, 0], [1.1, 2, 0]]),
        ("a.dat", BLOCK.format("I=3, DATAPACKING=BLOCK"), "Cp", [7, 7, 8], [0, 0.5, 1]),
        ("a.dat", BLOCK.format("N=3, E=1, F=FEBLOCK") + "1 2 3\n", "Cp", [7, 7, 8], [0, 0.5, 1]),
    ],
)
def test_the_named_quantity_is_read_at_its_points(tmp_path, file, text, name, values, coords):
    field = read(tmp_path, file, text, name)
    assert (field.values.tolist(), field.coords.tolist()) == (values, coords)


@pytest.mark.parametrize(
    ("file", "text", "name", "message"),
    [
        ("line_p_k.xy", "0 7 1\n1 8 2\n", "Cp", "no column 'Cp'.*x, p, k"),
        ("line_p_U.xy", "0 7 1 2 3\n1 8 2 3 4\n", "p", "does not settle which is p"),
        ("line_T_p_k.xy", "0 7 1 2\n1 8 2 3\n", "k", "does not settle which is k"),
        ("a.txt", "0 7 1\n1 8 2\n", "Cp", "cannot tell which is Cp"),
        ("a.xy", XY.format("Static Pressure", "wall"), "Cp", "no column 'Cp'.*Static Pressure"),
        ("a.xy", XY.format("Cp", "wall")[:-2], "Cp", "cut short"),
        ("a.csv", "radius,Cf,Cp\n0,1,7\n1,2,8\n", "Cp", "where the points of Cp are"),
        ("a.csv", "x,Cp,x\n0,1,7\n1,2,8\n", "Cp", "2 columns that could be x"),
        ("a.dat", BLOCK.format("I=4, F=BLOCK"), "Cp", "has 6 values, but says 4 points"),
        ("a.dat", BLOCK.format("I=3, F=BLOCK, VARLOCATION=([2]=CELLCENTERED)"), "Cp", "CELLCENTERED"),
    ],
)
def test_nothing_is_guessed(tmp_path, file, text, name, message):
    with pytest.raises(lofty.DataError, match=message):
        read(tmp_path, file, text, name)


def test_naming_the_coordinates_settles_a_file_with_no_header(tmp_path):
    assert read(tmp_path, "a.txt", "0 7 1\n1 8 2\n", "Cp", ["x", "y"]).values.tolist() == [1, 2]
    assert read(tmp_path, "line_T_p_k.xy", "0 7 1 2\n1 8 2 3\n", "p", ["y"]).values.tolist() == [1, 2]


def test_a_node_number_is_no_coordinate_of_a_remeshed_airfoil(tmp_path):
    def pressure(alpha, x, y):
        return alpha * np.sign(y) * x * (1 - x) + x

    for run in range(6):
        angle = (np.arange(60 + 6 * run) + 0.5) * 2 * np.pi / (60 + 6 * run)
        x, y = (1 + np.cos(angle)) / 2, 0.06 * np.sin(angle)
        header = "nodenumber,x-coordinate,y-coordinate,pressure-coefficient"
        cells = np.c_[1 + np.arange(len(x)), x, y, pressure(run, x, y)]
        np.savetxt(tmp_path / f"{run}.csv", cells, delimiter=",", header=header, comments="")
    (tmp_path / "inputs.csv").write_text("alpha,file\n" + "".join(f"{run},{run}.csv\n" for run in range(6)))
    field = lofty.fit(tmp_path, fields="Cp", method="hk").field("Cp", {"alpha": 2.5})
    assert field.values[0] == pytest.approx(pressure(2.5, *field.coords.T), abs=0.005)
