"""Reading tables."""

import os

import pandas as pd

from lofty.data.table import Table


def read(source: str | os.PathLike[str]) -> pd.DataFrame:
    return pd.read_csv(source, skipinitialspace=True, float_precision="round_trip").rename(columns=str.strip)


def read_table(source: str | os.PathLike[str]) -> Table:
    return Table.of(read(source), os.fspath(source))
