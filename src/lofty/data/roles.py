"""What the name of a column says that it is."""

import re

from lofty.names import plain

LISTING = "inputs.csv"
"""A file beside the others, whose column `file` names each, and whose other columns give its inputs."""
VERDICTS = ("success", "converged", "status")
"""Columns that say whether a run failed."""
_REYNOLDS = r"re|re_?[clx]|re[/_]1e6|reynolds.*"
_SETTING = (
    rf"{_REYNOLDS}|alpha|alfa|aoa|\u03b1|angle_of_attack|beta|aos|mach.*|ma|m|m_?inf|ncrit|[xul]_?\d+|x"
)
_LABEL = (
    r"(run|case|test|point|pt|sample|row|eval|job|sim|simulation|design|trial|exp|experiment|config|scan|seq"
    r"|serial|record|entry|batch|repeat|rep|polar|s|sr|sl|doe|dp)[_.-]*(id|no|nr|num|number|index|idx|name|#)\.?"
    r"|run|case|test|point|pt|sample|row|eval|job|trial|scan|seq|serial|repeat|batch|round|seed"
    r"|(node|cell|element|vertex)[_.-]*(number|id|no|index)?|id|idx|index|level_0|no\.?|nr\.?|#|unnamed:.*|.*[_.]id|interface|status|converged|success|reason|operator"
    r"|(.*_)?(date|datetime|timestamp|notes?|comments?|remarks?|file|filename|path)"
    r"|(.*_)?(iters?|iterations?)|n?iters?|(wall|cpu|run|solve|solver|elapsed)_?(time|hours|h|s|seconds|clock).*"
    r"|seconds|elapsed|cores"
)
_RESULT = (
    r"c_?[ldmnyas]|c_?d_?([pvfiw0]|ind|visc|wave|pressure|friction|counts)|c_?[mf]_?([xyz]|roll|pitch|yaw|c/?4|25)"
    r"|c_?[xz]|c(roll|pitch|yaw|sf|eff|hinge)|c[lds]\([fr]\)|cp_?(min|max)|xcp|(top|bot)_?[xi]tr"
    r"|c?l(/|_|_over_)c?d|ld|lift|drag|moment|lift_to_drag|(lift|drag|moment)_coeff?(icient)?"
    r"|c([ldsxyzmn]|[mf][xyz])'?_?(tot|total|ff)|c[lds](o|i|i?w|w?tot)|c[mf][oiw]+[xyz]|cm[lmn]|lod\w?|fopt"
    r"|rms\[.*|(.*_)?residuals?|y_?plus|y\+|(obj|response)_fn.*"
)
_AIRFOIL = r"(.*_)?(airfoil|aerofoil|foil|profile|naca\d?)(_?(name|code|id|no|number|section|type))?"
_QUANTITY = (
    r"(.*_)?(rpm|(air)?speed|velocity|alt|altitude|height|power|thrust|torque|force|mass|weight|pressure"
    r"|temp|temperature|frequency|length|distance|diameter|span|chord)"
)
_CELL_SIZE = r"h_?(max|min)?|(d|delta_?)[xyzs]|(.*_)?(spacing|length)|(cell|element|base|edge)_?size"
_CELL_COUNT = r"n|(.*_|n|num|[mk])?(cells|elements|nodes|points|panels|count)(_?\(.*\)|_m|_k|_millions?)?"


def is_reynolds_number(name: str) -> bool:
    return bool(re.fullmatch(_REYNOLDS, plain(name)))


def is_setting(name: str) -> bool:
    """A flight condition or a design variable."""
    return bool(re.fullmatch(_SETTING, plain(name)))


def is_quantity(name: str) -> bool:
    """Something that is measured, however its numbers are written."""
    return is_setting(name) or bool(re.fullmatch(_QUANTITY, plain(name)))


def is_airfoil(name: str) -> bool:
    return bool(re.fullmatch(_AIRFOIL, plain(name)))


def is_cell_size(name: str) -> bool:
    """Not `mesh_size`, which is as often a count."""
    return bool(re.fullmatch(_CELL_SIZE, plain(name)))


def is_cell_count(name: str) -> bool:
    return bool(re.fullmatch(_CELL_COUNT, plain(name)))


def is_label(name: str) -> bool:
    """Bookkeeping: it tells runs apart, or says how they went."""
    return not name.strip() or bool(re.fullmatch(_LABEL, plain(name)))


def is_verdict(name: str) -> bool:
    """A label that says how a run went."""
    return plain(name) in (*VERDICTS, "reason")


def is_iteration(name: str) -> bool:
    """The first column of a convergence history."""
    return bool(re.fullmatch(r"time|(.*_)?iter(ation)?", plain(name)))


def is_result(name: str) -> bool:
    return bool(re.fullmatch(_RESULT, plain(name)))
