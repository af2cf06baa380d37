"""Spelling the standard form in C99."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib import resources

import numpy as np

from lofty.export.derivative import with_slopes
from lofty.export.form import ELEMENTWISE, Form, Step

_SPELLINGS = {name: name + "({})" for name in ELEMENTWISE} | {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "less": "(double)({} < {})",
    "where": "({} != 0.0 ? {} : {})",
}
_MANY = 16
"""From so many entries, exponentials are taken together."""
_MOST_ON_THE_STACK = 16_384
"""Doubles. A thread's stack may be small, so a larger workspace comes from the heap."""


def c_files(form: Form, name: str, about: list[str]) -> tuple[str, str]:
    """The source and the header. The source compiles without the header. A second result is `std`."""
    inputs = form.steps[0].size
    outputs = form.steps[form.results[0]].size
    value = f"void {name}(const double *inputs, double *outputs)"
    slopes = f"void {name}_derivatives(const double *inputs, double *outputs, double *derivatives)"
    mean = form.only(0)
    forms = {value: mean, slopes: with_slopes(mean)}
    uncertainty = ""
    if len(form.results) > 1:
        spread = f"void {name}_std(const double *inputs, double *std)"
        forms[spread] = form.only(1)
        uncertainty = f"\n\n/* For each output, the standard deviation of a new expensive run. */\n{spread};"
    # No text of the user's may end the comment, open another, or make a trigraph.
    comment = "/*\n" + "".join(re.sub(r"([*/?])(?=[*/?])", r"\1 ", f" * {line}\n") for line in about) + " */"
    declarations = f"""#ifdef __cplusplus
extern "C" {{
#endif

/* The functions keep no state, so threads may share them. */
{value};

/* derivatives[output * {name.upper()}_INPUTS + input] is the slope of that output along that input. */
{slopes};{uncertainty}

#ifdef __cplusplus
}}
#endif"""
    header = f"""{comment}
#ifndef LOFTY_{name.upper()}_H
#define LOFTY_{name.upper()}_H

#define {name.upper()}_INPUTS {inputs}
#define {name.upper()}_OUTPUTS {outputs}

{declarations}

#endif
"""
    tables = _Tables(name)
    functions = [
        f"{signature}\n{{\n{textwrap.indent(_FunctionBody(each, tables).text(target), '    ')}\n}}"
        for (signature, each), target in zip(forms.items(), ("outputs", "outputs", "std"), strict=False)
    ]
    includes = "\n".join(f"#include <{library}.h>" for library in ("math", "stdint", "stdlib"))
    text = resources.files("lofty.export").joinpath("routines.c").read_text(encoding="utf-8")
    macro, *routines = text.replace("NAME", name).strip().split("\n\n")
    # A compiler warns of a routine that is never called.
    called = [
        each for each in routines if re.findall(r"void (\w+)_plain", each)[0] + "(" in "".join(functions)
    ]
    parts = [comment, includes, declarations, macro, *called, *tables.definitions, *functions]
    return "\n\n".join(parts) + "\n", header


class _Tables:
    """The constant arrays of a file, each defined once."""

    def __init__(self, prefix: str) -> None:
        self.definitions: list[str] = []
        self.prefix = prefix
        self._names = dict[bytes, str]()

    def name(self, step: Step) -> str:
        kind, spell = ("int", str) if step.operation == "take" else ("double", _number)
        key = kind.encode() + step.table.tobytes()
        if key not in self._names:
            name = self._names[key] = f"{self.prefix}_table{len(self._names)}"
            entries = list(map(spell, step.table.ravel().tolist()))
            rows = (", ".join(entries[start : start + 5]) for start in range(0, len(entries), 5))
            self.definitions.append(
                f"static const {kind} {name}[] = {{\n    " + ",\n    ".join(rows) + "\n};"
            )
        return self._names[key]


class _FunctionBody:
    """The statements of one function.

    A step that is used once becomes part of the expression that uses it. The others are stored in `work`,
    in a place that is given up after their last use. In loops, `i` counts a step's entries and, for a
    slope, `along` counts the inputs.
    """

    def __init__(self, form: Form, tables: _Tables) -> None:
        self.form = form
        self.steps = form.steps
        self.tables = tables
        self.inputs = form.steps[0].size
        self.slopes: set[int] = set()
        for at, step in enumerate(self.steps):
            if step.operation == "direction" or self.slopes.intersection(step.arguments):
                self.slopes.add(at)
        self.stored = self._worth_storing()
        self.starts, self.length = self._places()

    def text(self, target: str) -> str:
        lines = [line for at in self.stored for line in self._statements(at)]
        value, *slopes = self.form.results
        outputs = self.steps[value].size
        fill = [f"{_loop('i', outputs)} {target}[i] = {{0}};"]
        if slopes:
            loops = f"{_loop('along', self.inputs)} {_loop('i', outputs)}"
            fill.append(f"{loops} derivatives[i * {self.inputs} + along] = {{1}};")
        lines += [line.format(*(self._entry(at, "i") for at in self.form.results)) for line in fill]
        if self.length <= _MOST_ON_THE_STACK:
            return "\n".join([f"double work[{max(self.length, 1)}];", "(void)inputs, (void)work;", *lines])
        failed = ["if (!work) {", *(f"    {line.format('NAN', 'NAN')}" for line in fill), "    return;", "}"]
        start = f"double *work = (double *)malloc({self.length} * sizeof(double));"
        return "\n".join([start, *failed, *lines, "free(work);"])

    def _worth_storing(self) -> list[int]:
        uses = Counter([*self.form.results, *(at for step in self.steps for at in step.arguments)])
        stored = {at for at, count in uses.items() if count > 1}
        for user, step in enumerate(self.steps):
            if step.operation in ("join", "product") or _is_many_exponentials(step):
                stored.add(user)
            for at in step.arguments:
                reread = step.operation in ("take", "product") or self.steps[at].size < step.size
                if (reread and step.operation != "join") or (user in self.slopes and at not in self.slopes):
                    stored.add(at)
        multiplied = {step.arguments[0] for step in self.steps if step.operation == "product"}
        return sorted(at for at in stored if self.steps[at].arguments or at in multiplied)

    def _places(self) -> tuple[dict[int, int], int]:
        """Where each stored step starts in `work`, and the length of that."""
        stored = set(self.stored)

        def reads(at: int) -> Iterator[int]:
            for argument in self.steps[at].arguments:
                yield from [argument] if argument in stored else reads(argument)

        last_use = {read: at for at in self.stored for read in reads(at)}
        last_use |= {read: -1 for at in self.form.results for read in (at, *reads(at))}
        starts = {}
        free = defaultdict[int, list[int]](list)
        length = 0
        for at in self.stored:
            if not free[size := self._stored_size(at)]:
                free[size] = [length]
                length = length + size
            starts[at] = free[size].pop()
            for read in sorted(set(reads(at))):
                if last_use[read] == at:
                    free[self._stored_size(read)].append(starts[read])
        return starts, length

    def _stored_size(self, at: int) -> int:
        return self.steps[at].size * (self.inputs if at in self.slopes else 1)

    def _statements(self, at: int) -> Iterator[str]:
        step = self.steps[at]
        outer = f"{_loop('along', self.inputs)} " * (at in self.slopes)
        if step.operation == "join":
            sizes = [self.steps[argument].size for argument in step.arguments]
            for argument, size, end in zip(step.arguments, sizes, np.cumsum(sizes), strict=True):
                target = self._entry(at, f"{end - size} + i")
                yield f"{outer}{_loop('i', size)} {target} = {self._entry(argument, 'i')};"
        elif step.operation == "product":
            batches, inner, columns = step.table.shape
            y, a = (f"&{self._entry(each, '0')}" for each in (at, *step.arguments))
            shape = f"{batches}, {step.size // columns // batches}, {inner}, {columns}"
            yield f"{outer}{self.tables.prefix}_product({y}, {a}, {self.tables.name(step)}, {shape});"
        elif _is_many_exponentials(step):
            yield f"{_loop('i', step.size)} {self._entry(at, 'i')} = {self._entry(step.arguments[0], 'i')};"
            less = int(step.operation == "expm1")
            yield f"{self.tables.prefix}_exp(&{self._entry(at, '0')}, {step.size}, {less});"
        else:
            yield f"{outer}{_loop('i', step.size)} {self._entry(at, 'i')} = {self._worked_out(at, 'i')};"

    def _entry(self, at: int, index: str) -> str:
        size = self.steps[at].size
        index = "0" if size == 1 else index
        if at not in self.starts:
            return self._worked_out(at, index)
        return f"work[{self.starts[at]} + {f'along * {size} + ' * (at in self.slopes)}{index}]"

    def _worked_out(self, at: int, index: str) -> str:
        step = self.steps[at]
        match step.operation:
            case "input":
                return f"inputs[{index}]"
            case "direction":
                return f"(double)({index} == along)"
            case "constant":
                return (
                    _number(float(step.table[0])) if step.size == 1 else f"{self.tables.name(step)}[{index}]"
                )
            case "take" if (np.diff(step.table) == 1).all() or self.steps[step.arguments[0]].size == 1:
                return self._entry(step.arguments[0], f"{step.table[0]} + {index}")
            case "take":
                return self._entry(step.arguments[0], f"{self.tables.name(step)}[{index}]")
        return _SPELLINGS[step.operation].format(
            *(self._entry(argument, index) for argument in step.arguments)
        )


def _is_many_exponentials(step: Step) -> bool:
    return step.operation in ("exp", "expm1") and step.size >= _MANY


def _loop(counter: str, count: int) -> str:
    return f"for (int {counter} = 0; {counter} < {count}; {counter}++)"


def _number(value: float) -> str:
    return repr(value).replace("nan", "NAN").replace("inf", "INFINITY")
