"""Fields in VTK's files, which VTK itself reads and writes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lofty import limits
from lofty.arrays import Array
from lofty.data.fields import Mesh
from lofty.data.table import Table
from lofty.errors import DataError, require
from lofty.io.writing import replacing

AXES = ("x", "y", "z")


def read_mesh(path: Path) -> list[tuple[Mesh, Table]]:
    """The values on the cells, and then those at the points, each as a table with their x, y and z.

    A vector such as `U` has the columns `U_x`, `U_y` and `U_z`.
    """
    require("vtkmodules", "mesh")
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkFiltersCore import vtkCellCenters

    grid = _grid(path)
    places = [(False, grid, grid.GetPointData())]
    if grid.GetCellData().GetNumberOfArrays():
        places.insert(0, (True, _filtered(vtkCellCenters(), grid), grid.GetCellData()))
    xml = _bare_xml(grid)
    found = []
    for on_cells, points, arrays in places:
        columns = _columns(arrays) | dict(
            zip(AXES, vtk_to_numpy(points.GetPoints().GetData()).T, strict=True)
        )
        found.append((Mesh(xml, grid.GetNumberOfPoints(), on_cells), Table.of(columns, str(path))))
    return found


def _grid(path: Path) -> Any:
    """Whatever kind of data set the file holds, as an unstructured grid."""
    from vtkmodules.vtkFiltersCore import vtkAppendFilter
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    limits.check(path.stat().st_size, limits.TEXT_BYTES, "bytes", str(path))
    kind = path.suffix.lower()
    if kind == ".vtk":
        reader = _legacy_reader(path.read_bytes())
    else:
        reader = vtkXMLPolyDataReader() if kind == ".vtp" else vtkXMLUnstructuredGridReader()
        reader.SetFileName(str(path))
    with _complaints(f"{path} cannot be read as a {kind} file. Is it cut short, or of another kind?"):
        reader.Update()
    data = reader.GetOutput()
    if data is None or not (data.GetNumberOfPoints() and data.GetNumberOfCells()):
        raise DataError(f"{path} holds no cells. Is it cut short, or of another kind?")
    advice = "Export only the surface, or a coarser mesh."
    limits.check(data.GetNumberOfPoints(), limits.FIELD_POINTS, "points", str(path), advice)
    return data if data.IsA("vtkUnstructuredGrid") else _filtered(vtkAppendFilter(), data)


def _legacy_reader(content: bytes) -> Any:
    from vtkmodules.vtkIOLegacy import vtkDataSetReader

    # VTK fills an array of text that is cut short with zeros, unless a keyword follows it.
    if content.count(b"\n", 0, 1000) >= 2 and content[:1000].split(b"\n")[2].strip().upper() == b"ASCII":
        content += b"\nFIELD end 0\n"
    reader: Any = vtkDataSetReader()
    reader.ReadFromInputStringOn()
    reader.SetBinaryInputString(content, len(content))
    reader.ReadAllScalarsOn()
    reader.ReadAllVectorsOn()
    reader.ReadAllFieldsOn()
    return reader


def _columns(arrays: Any) -> dict[str, Array]:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    columns = {}
    for array in map(arrays.GetArray, range(arrays.GetNumberOfArrays())):
        if array is None:
            continue  # It holds text.
        values = vtk_to_numpy(array)
        if values.ndim == 1:
            columns[array.GetName()] = values
        else:
            parts = AXES if values.shape[1] <= len(AXES) else range(values.shape[1])
            columns |= {f"{array.GetName()}_{part}": one for part, one in zip(parts, values.T, strict=False)}
    return columns


def _bare_xml(grid: Any) -> str:
    """Its points and cells alone."""
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

    bare = grid.NewInstance()
    bare.CopyStructure(grid)
    writer = vtkXMLUnstructuredGridWriter()
    writer.SetInputData(bare)
    writer.SetDataModeToBinary()
    writer.SetCompressionLevel(1)
    writer.WriteToOutputStringOn()
    writer.Write()
    return str(writer.GetOutputString())


def write_mesh(
    path: Path, mesh: Mesh | None, coords: Array, arrays: Mapping[str, Array], labels: Mapping[str, Any]
) -> None:
    """Write values at `coords`: on their mesh if they have one, or else at loose points.

    `labels` are numbers or words that hold for the whole file, such as a design's inputs.
    """
    require("vtkmodules", "mesh")
    from vtkmodules.vtkCommonCore import vtkStringArray

    grid = _stored_grid(mesh) if mesh else _loose_points(coords)
    on_cells = bool(mesh and mesh.on_cells)
    if len(coords) != (grid.GetNumberOfCells() if on_cells else grid.GetNumberOfPoints()):
        raise DataError("The field's mesh does not match its values.")
    place = grid.GetCellData() if on_cells else grid.GetPointData()
    for name, values in arrays.items():
        place.AddArray(_named(name, values))
    place.SetActiveScalars(next(iter(arrays)))
    for name, label in labels.items():
        if isinstance(label, str):
            words = vtkStringArray()
            words.SetName(name)
            words.InsertNextValue(label)
        grid.GetFieldData().AddArray(words if isinstance(label, str) else _named(name, np.array([label])))
    writer = _writer(path, grid)
    with replacing(path) as draft, _complaints(f"{path} cannot be written."):
        writer.SetFileName(str(draft))
        writer.Write()


def _stored_grid(mesh: Mesh) -> Any:
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

    reader = vtkXMLUnstructuredGridReader()
    reader.ReadFromInputStringOn()
    reader.SetInputString(mesh.xml)
    with _complaints("The field's stored mesh is damaged."):
        reader.Update()
    return reader.GetOutput()


def _loose_points(coords: Array) -> Any:
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import vtkPolyData
    from vtkmodules.vtkFiltersCore import vtkAppendFilter
    from vtkmodules.vtkFiltersGeneral import vtkVertexGlyphFilter

    coords = coords.reshape(len(coords), -1)
    if coords.shape[1] > len(AXES):
        raise DataError(
            f"The field has {coords.shape[1]} coordinates, and a mesh only three. Write it as CSV."
        )
    points = vtkPoints()
    points.SetData(_named("Points", np.pad(coords, [(0, 0), (0, len(AXES) - coords.shape[1])])))
    cloud = vtkPolyData()
    cloud.SetPoints(points)
    return _filtered(vtkAppendFilter(), _filtered(vtkVertexGlyphFilter(), cloud))


def _writer(path: Path, grid: Any) -> Any:
    from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter
    from vtkmodules.vtkIOLegacy import vtkUnstructuredGridWriter
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter, vtkXMLUnstructuredGridWriter

    writer: Any = vtkXMLUnstructuredGridWriter()
    if path.suffix.lower() == ".vtk":
        writer = vtkUnstructuredGridWriter()
        writer.SetFileTypeToBinary()
    elif path.suffix.lower() == ".vtp":
        if grid.GetMaxSpatialDimension() == 3:
            raise DataError(
                f"The mesh has a volume, which a .vtp file cannot hold. Use -o {path.with_suffix('.vtu')}."
            )
        surface = vtkGeometryFilter()
        surface.MergingOff()
        grid = _filtered(surface, grid)
        writer = vtkXMLPolyDataWriter()
    writer.SetInputData(grid)
    return writer


def _named(name: str, values: Array) -> Any:
    from vtkmodules.util.numpy_support import numpy_to_vtk

    array = numpy_to_vtk(np.ascontiguousarray(values, dtype=float), deep=True)
    array.SetName(name)
    return array


def _filtered(algorithm: Any, data: Any) -> Any:
    algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()


@contextmanager
def _complaints(message: str) -> Iterator[None]:
    """VTK raises nothing. It logs a complaint, and carries on with whatever it has."""
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

    usual = vtkOutputWindow.GetInstance()
    verbosity = vtkLogger.GetCurrentVerbosityCutoff()
    window = vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(window)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        yield
    finally:
        vtkOutputWindow.SetInstance(usual)
        vtkLogger.SetStderrVerbosity(verbosity)
    if said := window.GetOutput().strip():
        raise DataError(f"{message} VTK says: {said.splitlines()[:2][-1].rpartition('): ')[2]:.200}")
