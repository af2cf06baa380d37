"""Matching the names of columns, as a person would."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from lofty.errors import DataError

# Degrees and "no unit" go without saying. Any other unit keeps two columns apart.
_USUAL_UNIT = re.compile(r"(?<=\w)(\s*[(\[]|\s*[,/_]\s*|\s+)(deg|degs|degrees?|°|\ufffd|-)[)\]]?$")
_SYNONYMS = {
    **dict.fromkeys(["aoa", "alfa", "\u03b1", "angle_of_attack"], "alpha"),
    **dict.fromkeys(["reynolds", "reynolds_number"], "re"),
    "mach_number": "mach",
    "prop_rpm": "rpm",
    **{f"c_{letter}": f"c{letter}" for letter in "ldm"},
}
_MOST_LISTED = 20
_UNITS = {
    "deg": r"degs?\.?|degrees?|grad|°",
    "rad": r"rads?|radians?",
    "m/s": r"m/sec|mps|m_s|m\.?s\^?-1",
    "km/h": r"kmh|kph|km/hr|km_h",
    "ft/s": r"fps|ft/sec",
    "kt": r"kts|knots?",
    "m": r"met(er|re)s?",
    "s": r"secs?|seconds?",
    "%": r"pct|per ?cent",
    "counts": r"(drag ?)?counts?|cts",
    "-": r"[-–—]+|1|none|nd|dimensionless",
}
_OTHER_UNITS = (
    r"[kmc]m|ft|in|mph|[km]?(n|pa|w)|nm|lbf?|psi|bar|k?g|k|°[cf]|h|hz|rpm|(m|mm|ft)\^?[23]|\w*/[\w^]+"
)
_NAMED_UNIT = re.compile(
    r"(.*\w)\s*(?:\(([^()]+)\)|\[([^\[\]]+)\])|(.*\w)(?:_|,? )(rad|deg|mm|kmh|kph|mps|kts)"
)


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def is_padded(word: str) -> bool:
    """Among names, 0012 is one more, and not twelve."""
    return len(word) > 1 and word[0] == "0" and word.isdecimal()


def is_designation(word: str) -> bool:
    """Even among numbers, 0012 is a name. With fewer digits, as in 05 or 090, it is more often a setting."""
    return len(word) >= 4 and is_padded(word)


def is_none(word: str) -> bool:
    """A usual choice, as of a flap, and also how Python writes a missing number."""
    return folded(word) == "none"


def plain(name: str) -> str:
    """What is left to compare of `Alpha (deg)` or `Top Xtr`."""
    return re.sub(r"\s+", "_", _USUAL_UNIT.sub("", folded(name)))


def unit_spelling(unit: str) -> str:
    """One spelling for `[Degrees]` and `°`."""
    bare = re.sub(r"\s+", "", unicodedata.normalize("NFKC", unit).strip().strip("()[]"))
    bare = re.sub(r"(?i)^(?:1/|per|/)(rad|deg).*", r"1/\1", bare)
    return next(
        (usual for usual, others in _UNITS.items() if re.fullmatch(f"{usual}|{others}", bare, re.I)), bare
    )


def is_unit(text: str) -> bool:
    unit = unit_spelling(text)
    return unit in _UNITS or bool(re.fullmatch(_OTHER_UNITS, unit, re.IGNORECASE))


@lru_cache(maxsize=4096)
def split_unit(name: str) -> tuple[str, str]:
    """`V` and `km/h` for `V (km/h)`. A name that states no unit comes back whole."""
    if parts := _NAMED_UNIT.fullmatch(name.strip()):
        stem, unit = filter(None, parts.groups())
        if is_unit(unit) and not unit.isdigit():
            return stem, unit_spelling(unit)
    return name, ""


def _without_total(name: str) -> str:
    """VSPAERO and AVL call the lift `CLtot`, beside parts such as `CLo` and the rolling moment `Cltot`."""
    return re.sub(r"^([Cc][A-Za-z]{1,2})_?tot(al)?$", r"\1", name)


def _meaning(name: str) -> str:
    """A polar's columns cannot be renamed, so they must match a tunnel's `AoA` and `C_L`."""
    bare = _without_total(plain(name))
    return _SYNONYMS.get(bare, bare)


def match(wanted: Sequence[str], among: Sequence[str], where: str = "The table") -> list[int | None]:
    """The position in `among` of each wanted name, or None.

    Exact spellings are paired first, so that lift `CL` and rolling moment `Cl` stay apart.
    """
    found: list[int | None] = [None] * len(wanted)
    for spelling in (str, _without_total, folded, plain, _meaning):
        if None not in found:
            break
        free: dict[str, list[int]] = {}
        for position in sorted(set(range(len(among))).difference(found)):
            free.setdefault(spelling(among[position]), []).append(position)
        for index, name in enumerate(wanted):
            if found[index] is None and (fits := free.pop(spelling(name), None)):
                if len(fits) > 1:
                    twins = listed(among[position] for position in fits)
                    raise DataError(
                        f"{where} has {len(fits)} columns that could be {name}: {twins}. Rename one."
                    )
                found[index] = fits[0]
    return found


def locate(wanted: Sequence[str], among: Sequence[str], where: str, kind: str = "column") -> list[int]:
    """Like `match`, but every name must be there."""
    found = match(wanted, among, where)
    if None in found:
        name = wanted[found.index(None)]
        others = [other for position, other in enumerate(among) if position not in found]
        raise DataError(f"{where} has no {kind} {name!r}.{suggestion(name, others)} It has: {listed(among)}.")
    return [position for position in found if position is not None]


def suggestion(name: str, among: Iterable[str]) -> str:
    """A sentence, after a space, that offers the nearest name. Empty if none is near."""
    spellings = {folded(other): other for other in among}
    nearest = difflib.get_close_matches(folded(name), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def listed(names: Iterable[str]) -> str:
    shown = [repr(name) if "," in name or not name else name for name in names]
    return ", ".join(shown[:_MOST_LISTED]) + (", ..." if len(shown) > _MOST_LISTED else "")


def as_names(names: str | Iterable[str], what: str) -> tuple[str, ...]:
    """Distinct names from a list of them, or from one string such as `CL,CD`."""
    listing = re.split(r",(?=\S)", names) if isinstance(names, str) else names
    given = tuple(listing) if isinstance(listing, Iterable) else ()
    if not given or not all(isinstance(name, str) and name.strip() for name in given):
        raise DataError(f"{what} must be one or more names, not {names!r}.")
    if repeated := [name for name in dict.fromkeys(given) if given.count(name) > 1]:
        raise DataError(f"{what} names {repeated[0]} twice.")
    return tuple(map(str, given))
