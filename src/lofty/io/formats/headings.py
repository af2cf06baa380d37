"""Tables under headings that give values, such as `alpha=10` or `PROP RPM = 3000`.

Together they are one table, with a column for each name in the headings.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lofty.data.roles import is_reynolds_number, is_setting
from lofty.errors import DataError
from lofty.io.formats.cells import is_number, readings
from lofty.names import folded, is_unit, match, unit_spelling

_VALUE = re.compile(
    r"(?P<sign>[=:])(?:,(?=[^,]*,*\s*$))?[\s;]*"
    r"(?P<number>[-+−]?(?:\d{1,3}(?:,\d{3}){2,}|\d++(?:[.,]\d++|\.)?+|\.\d++))"
    r"(?:\s?[eEdD]\s?(?P<power>[-+]?\d{1,2}))?+(?![.:/-]?\d|\s?[x×*·^]\s?[\d*])"
    r"(?P<suffix> *(?:[^\W\d]|[°%(\[])[^\s,;\"=:]*+(?!\s*[=:]))?"
)
_POWER_OF_TEN = re.compile(
    r"(?:(?<=[\d.])\s?[x×*·]\s?|(?P<alone>(?<![\d.,])))10(?:\^|\*\*|(?=[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]))"
    r"(?P<power>[-+⁻]?[\d⁰¹²³⁴⁵⁶⁷⁸⁹]+)"
)
_PLAIN = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_BEFORE_A_NAME = {
    ":": re.compile(r'.*(?:[,;:"\t|#%!]|^\W+)'),
    "=": re.compile(r'.*(?:[,;:"\t|#%!]|^\W+|\b(?:at|for|with|and)\s|\d\S*\s+(?=[^\W\d]))'),
}
_MULTIPLES = {"million": 1e6, "millions": 1e6, "mio": 1e6, "thousand": 1e3}
_REYNOLDS_MULTIPLES = {"k": 1e3, "m": 1e6}
_COMMENTS = ("#", "%", "!", "//")
_LONGEST_HEADING = 500
_LONGEST_PREAMBLE = 1_000
WORDS = "case"
"""The column for whatever else the headings say, where that differs."""


@dataclass
class Heading:
    values: dict[str, str] = field(default_factory=dict)
    """By name, each number as it is written, with its power of ten."""
    units: dict[str, str] = field(default_factory=dict)
    words: str = ""
    lines: list[int] = field(default_factory=list)

    def besides(self, names: Collection[str]) -> str:
        """All that it says, but for the values of these names, which are given folded."""
        others = [f"{name}={value}" for name, value in self.values.items() if folded(name) not in names]
        return " ".join([self.words, *others]).strip()


def parse(text: str, line: int) -> Heading:
    """What one line states. It has no values if it is anything else, such as a row with a label."""
    if len(text) > _LONGEST_HEADING or ("=" not in text and ":" not in text):
        return Heading()
    text = _POWER_OF_TEN.sub(_as_exponent, text)
    heading = Heading(lines=[line])
    rest = ""
    end = 0
    for found in _VALUE.finditer(text):
        before, name = _split_name(text[end : found.start()], found["sign"])
        if not name:
            return Heading()
        suffix = (found["suffix"] or "").strip()
        multiples = _MULTIPLES | (_REYNOLDS_MULTIPLES if is_reynolds_number(name) else {})
        power = int(found["power"] or 0) + round(np.log10(multiples.get(suffix.lower(), 1)))
        heading.values[name] = found["number"] + (f"e{power}" if power else "")
        end = found.end()
        if suffix.lower() not in multiples:
            if is_unit(suffix):
                heading.units[name] = unit_spelling(suffix)
            else:
                end -= len(found["suffix"] or "")
        rest += before + " "
    rest += text[end:]
    if _holds_a_row(rest):
        return Heading()
    heading.words = " ".join(re.findall(r"\w[\w.-]*", rest))
    return heading


def _as_exponent(found: re.Match[str]) -> str:
    """`3×10⁵` becomes `3e5`, and `10^6` becomes `1e6`."""
    return ("e" if found["alone"] is None else "1e") + found["power"].translate(_PLAIN)


def _split_name(text: str, sign: str) -> tuple[str, str]:
    """`NACA 0012 at ` and `alpha`, for the text before the sign in `NACA 0012 at alpha=10`."""
    text = text.rstrip()
    start = before.end() if (before := _BEFORE_A_NAME[sign].match(text)) else 0
    words = text[start:].split()
    if sign == "=" and words and len(words[-1]) > 1 and is_setting(words[-1]):
        return text.removesuffix(words[-1]), words[-1]
    return text[:start], " ".join(words)


def _holds_a_row(text: str) -> bool:
    cells = (cell.strip(' "\n') for cell in re.split(r"[,;\t|]", text))
    return any(map(is_number, cells)) or sum(map(is_number, text.split())) > 1


@dataclass(frozen=True)
class Sections:
    """The headings of a file that holds several tables."""

    headings: Sequence[Heading]
    skipped: set[int]
    """The lines that are no part of the one table: headings, and the titles that come again with them."""

    def with_values(self, frame: pd.DataFrame, source: str) -> pd.DataFrame:
        """A frame that is indexed by line, with what the heading above each row states."""
        starts = [heading.lines[0] for heading in self.headings]
        section = (np.searchsorted(starts, frame.index) - 1).clip(0)
        frame = with_values(frame, self.headings, section, source)
        first = set(map(folded, self.headings[0].values))
        words = [heading.besides(first) or None for heading in self.headings]
        if len(set(words)) > 1 and WORDS not in frame:
            frame[WORDS] = np.array(words, dtype=object)[section]
        return frame


def find_sections(lines: Iterable[tuple[int, str]], source: str) -> Sections | None:
    """None unless a value that is stated above the first table is stated anew further down."""
    stated: list[list[Heading]] = [[]]
    titles: set[str] = set()
    repeats: set[int] = set()
    in_table = False
    remarks: list[tuple[int, str]] = []
    for number, text in lines:
        if text.lstrip().startswith(_COMMENTS) or (("=" in text or ":" in text) and not _is_row(text)):
            remarks.append((number, text))
        if (heading := parse(text, number)).values:
            if in_table:
                stated.append([])
            stated[-1].append(heading)
            in_table = False
        elif in_table and text.strip() not in titles:
            continue
        elif _is_row(text):
            in_table = True
            if not stated[0]:
                return None
        elif text.strip() in titles and (in_table or len(stated) > 1):
            repeats.add(number)
        elif len(stated) == 1:
            titles.add(text.strip())
            if number > _LONGEST_PREAMBLE:
                return None
    sections = [_joined(headings) for headings in (stated if in_table else stated[:-1])]
    if not any(len(set(values)) > 1 for values in _columns(sections).values()):
        return None
    _check_nothing_is_missed(remarks, list(_columns(sections)), titles, source)
    return Sections(sections, repeats.union(*(heading.lines for heading in sections)))


def _check_nothing_is_missed(
    remarks: Iterable[tuple[int, str]], names: Sequence[str], titles: Collection[str], source: str
) -> None:
    """Below a line that is passed over, rows would keep the last heading's values and order of columns."""
    headers = {tuple(sorted(words)): words for words in map(_words, titles)}
    for number, text in remarks:
        read = set(map(folded, parse(text, number).values))
        for name in names:
            if folded(name) not in read and re.search(rf"(?i)(?:^|[^\w\s])\s*{re.escape(name)}\s*[=:]", text):
                raise DataError(
                    f"{source}: line {number} gives {name}, but not as a number that lofty can read. "
                    f"Write it as in {name} = -1.5e6, or make {name} a column."
                )
        if headers.get(tuple(sorted(words := _words(text))), words) != words:
            raise DataError(
                f"{source}: line {number} puts the columns in another order. Give every table the same."
            )


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _is_row(text: str) -> bool:
    cells = re.findall(r'[^\s,;|"]+', text)
    numbers = sum(map(is_number, cells))
    return numbers > 1 and 2 * numbers >= len(cells) and not text.lstrip().startswith(_COMMENTS)


def _joined(lines: Sequence[Heading]) -> Heading:
    return Heading(
        {name: value for line in lines for name, value in line.values.items()},
        {name: unit for line in lines for name, unit in line.units.items()},
        lines[-1].words if lines else "",
        [number for line in lines for number in line.lines],
    )


def _columns(headings: Sequence[Heading]) -> dict[str, list[str]]:
    """Each name that the first heading and a later one state, with its value under every heading.

    A value holds until it is stated anew, as Re does over several headings that give alpha.
    """
    columns: dict[str, list[str]] = {}
    by_name = [{folded(name): value for name, value in heading.values.items()} for heading in headings]
    for name in headings[0].values if headings else ():
        if len(headings) == 1 or any(folded(name) in later for later in by_name[1:]):
            columns[name] = []
            for stated in by_name:
                columns[name].append(stated.get(folded(name)) or columns[name][-1])
    return columns


def with_values(
    frame: pd.DataFrame, headings: Sequence[Heading], section: Sequence[int] | np.ndarray, source: str
) -> pd.DataFrame:
    """The frame with a column for each name in the headings. `section` gives each row's heading."""
    own = list(map(str, frame))
    columns = {
        name: values for name, values in _columns(headings).items() if match([name], own, source) == [None]
    }
    if columns and not all(isinstance(name, str) for name in frame):
        raise DataError(
            f"{source} has tables under headings, but no header. Add a line that names the columns."
        )
    units = dict(frame.attrs.get("units", {}))
    for name, values in columns.items():
        written = sorted({heading.units[name] for heading in headings if name in heading.units})
        if len(written) > 1:
            raise DataError(
                f"{source} gives {name} in [{written[0]}] and in [{written[1]}]. Convert one part."
            )
        if written:
            units[name] = written[0]
        frame[name] = np.array([_number(value, name, source) for value in values])[np.asarray(section, int)]
    frame.attrs |= {"conditions": list(columns), "units": units}
    return frame


def _number(text: str, name: str, source: str) -> float:
    options = readings(text)
    if len(set(options.values())) > 1 and "," in text:
        small, large = sorted(options.values(), key=abs)
        raise DataError(
            f"{source}: a heading gives {name} as {text}, which could mean {small:g} or {large:g}. "
            "Write it with a decimal point, and no thousands separator."
        )
    return min(options.values(), key=abs)
