"""The posterior's usual doubt, without its allowance for the worst case.

Error bars must hold even if a rare draw is right, or if something lies where a layout has not looked. A
search that believed so would spend its few runs on long shots all over the box.
"""

from dataclasses import replace

from lofty.discrepancy.encoding import Encoded
from lofty.discrepancy.posterior import Posterior, Response
from lofty.discrepancy.transfer import Transfer
from lofty.gp.predictor import Predictor

LEANING = 0.6
"""How far each draw's share in the variance moves towards its share in the mean."""


def typical(model: Predictor) -> Predictor:
    """The same mean, with less doubt."""
    if not isinstance(model, Encoded):
        return model
    return replace(model, posterior=Posterior(tuple(map(_typical, model.posterior.responses))))


def _typical(response: Response) -> Response:
    process = response.process
    if isinstance(process, Transfer):
        chances = process.chances + LEANING * (process.shares - process.chances)
        process = replace(process, chances=chances, beyond_doubt=0.0).knowing(process.likelihood)
    return replace(response, process=process, untested=response.untested.sized(0.0))
