"""A model as a CasADi function, which can stand in an `Opti` of CasADi's or AeroSandbox's."""

import operator
from typing import Any

from lofty.errors import require
from lofty.export.form import Form, Step
from lofty.export.model import Exportable, standard_form

require("casadi", "casadi")

import casadi  # noqa: E402

_OPERATORS: dict[str, Any] = {
    **{"add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv},
    **{"less": operator.lt, "where": casadi.if_else, "join": casadi.vertcat},
}


def function(model: Exportable, intervals: bool = False) -> Any:
    """The model's `predict` as a symbolic `casadi.Function`, with exact derivatives of any order.

    It takes a column vector of the inputs, (inputs, 1), and gives one of the outputs, (outputs, 1). Both are
    in the model's order and the user's units, and a choice is its position among the choices, from 0. Given
    (inputs, points), it gives (outputs, points). Outside the bounds it extrapolates as `predict` does.
    With `intervals`, it has a second result, `std`.
    """
    return spelled(standard_form(model, intervals))


def spelled(form: Form) -> Any:
    x = casadi.MX.sym("inputs", form.steps[0].size)

    def expression(step: Step, *arguments: Any) -> Any:
        match step.operation:
            case "input":
                return x
            case "constant":
                return casadi.MX(casadi.DM(step.table))
            case "take":
                return casadi.vec(arguments[0][step.table.tolist()])
            case "product":
                # CasADi stores by columns, so each matrix here is the transpose of the form's.
                parts = casadi.vertsplit(arguments[0], arguments[0].numel() // len(step.table))
                products = (
                    casadi.mtimes(casadi.DM(matrix.T), casadi.reshape(part, len(matrix), -1))
                    for matrix, part in zip(step.table, parts, strict=True)
                )
                return casadi.vertcat(*map(casadi.vec, products))
            case "where":
                arguments = tuple(casadi.repmat(each, step.size // each.numel()) for each in arguments)
        return (_OPERATORS.get(step.operation) or getattr(casadi, step.operation))(*arguments)

    results = list(map(casadi.densify, form.spell(expression)))
    return casadi.Function("surrogate", [x], results, ["inputs"], ["outputs", "std"][: len(results)])
