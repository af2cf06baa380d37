"""The user's names, as C, MATLAB and JSBSim can take them."""

import re
from collections.abc import Iterable, Sequence

MATLAB_KEYWORDS = """break case catch classdef continue else elseif end for function global if otherwise
parfor persistent return spmd switch try while do until unwind_protect unwind_protect_cleanup end_try_catch
end_unwind_protect endarguments endclassdef endenumeration endevents endfor endfunction endif endmethods
endparfor endproperties endspmd endswitch endwhile"""
"""With those of Octave."""

_C_KEYWORDS = r"""auto break case char const continue default do double else enum extern float for goto if
inline int long register restrict return short signed sizeof static struct switch typedef union unsigned void
volatile while asm typeof(_unqual)? bool true false nullptr align(as|of) static_assert thread_local
(and|or|xor|not)(_eq)? bit(and|or) catch class compl concept const(eval|expr|init) \w+_cast co_\w+ decltype
delete explicit export friend import module mutable namespace new noexcept operator private protected public
requires template this throw try typeid typename using virtual std main linux unix"""
"""With those of C++, which can include the header."""
_C_MATHEMATICS = r"""c?a?(sin|cos|tan)h? sincos atan2 c?exp(2|10|m1)? c?log(2|10|1p|b)? c?sqrt cbrt c?pow
hypot erfc? [lt]?gamma ceil floor trunc l*round l*rint [cf]?abs f(mod|min|max|ma|dim) rem(ainder|quo) drem nan
[jy][01n] (fr|ld)exp modf ilogb scalb(l?n)? nearbyint next(after|toward|up|down) copysign significand
finite is(nan|inf|finite|normal) signbit fpclassify lerp"""
_C_LIBRARY = r"""(c|m|re|v|aligned_)alloc alloca free (at|quick_)?exit abort assert errno system [sg]etenv
s?rand(om)? l*div l+abs ato(f|i|l+) qsort bsearch str(len|cpy|cat|cmp|str|tok|dup|to[dfl])
mem(cpy|set|cmp|move) v?(f|s|sn)?(printf|scanf) f?(put|get)[cs] f?(open|close|read|write) std(in|out|err)
remove rename rewind signal raise time clock r?index select poll sleep pause alarm wait link sync pipe
fork kill stat access nice send bind listen accept connect socket shutdown truncate \w+_t
NAN INFINITY NULL EOF FILE HUGE_VAL M_PI"""
"""Names that the standard headers declare, or that a program's libraries may call."""


def identifiers(names: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """Distinct names of ASCII letters, digits and underscores, with a letter first."""
    used = set(taken)
    made = {}
    # Names that need no change choose first, so that they keep their spelling.
    for at in sorted(range(len(names)), key=lambda at: not re.fullmatch(r"[A-Za-z]\w*", names[at], re.ASCII)):
        name = re.sub(r"\W+", "_", names[at], flags=re.ASCII).strip("_")[:50]
        name = name if name[:1].isalpha() else f"x{name}"
        candidates = (name, *(f"{name}_{count}" for count in range(2, len(used) + 2)))
        made[at] = next(candidate for candidate in candidates if candidate not in used)
        used.add(made[at])
    return [made[at] for at in range(len(names))]


def c_name(identifier: str) -> str:
    """The identifier, with a prefix if C or C++ has a use for it."""
    patterns = [*_C_KEYWORDS.split(), *_C_LIBRARY.split(), *(f"{f}[fl]?" for f in _C_MATHEMATICS.split())]
    return f"lofty_{identifier}" if re.fullmatch("|".join(patterns), identifier) else identifier
