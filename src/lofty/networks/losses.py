"""The losses of Eq. 13 to 20, in JAX. `share` is each row's share of a mean: 0 for rows that only pad."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from lofty.networks.layers import WIDTHS, Tensor, affine, dropout_factors, hidden, relu

NEIGHBOURS = 3


class Batch(NamedTuple):
    """One step's rows."""

    x: Tensor
    y: Tensor
    share: Tensor
    """(rows, outputs): 0 also where a value is missing."""
    dropout: Tensor
    """The rates after the first and second layers."""
    offset: Tensor
    """Where this step's random numbers start in the table of noise."""


class Reference(NamedTuple):
    """What the target network is held to."""

    source: Any
    """The source's hidden layers."""
    cheap_x: Tensor
    bandwidth: Tensor
    """The median squared distance between shared features."""
    weights: dict[str, Tensor]


def mse(predicted: Tensor, y: Tensor, share: Tensor) -> Tensor:
    """Eq. 13."""
    return jnp.sum(share * (predicted - y) ** 2)


def mmd(source: Tensor, target: Tensor, target_share: Tensor, bandwidth: Tensor) -> Tensor:
    """Eq. 14, with a Gaussian kernel."""
    signed = jnp.concatenate([jnp.full(len(source), 1 / len(source), source.dtype), -target_share])
    kernel = jnp.exp(-_squared_distances(jnp.concatenate([source, target])) / bandwidth)
    return jnp.sum(signed[:, None] * kernel * signed)


def structure(source: Tensor, target: Tensor, bandwidth: Tensor) -> Tensor:
    """Eq. 15, between the same points' features in the two networks."""
    return jnp.sum((_adjacency(source, bandwidth) - _adjacency(target, bandwidth)) ** 2)


def reconstruction(decoder: Tensor, heads: Tensor, features: Tensor, share: Tensor) -> Tensor:
    """Eq. 17."""
    return mse(relu(affine(decoder, heads)), jax.lax.stop_gradient(features), share[:, None])


def confusion(classifier: Tensor, source: Tensor, target: Tensor, target_share: Tensor) -> Tensor:
    """Eq. 18. The classifier learns to tell the domains apart; the features get the opposite gradient."""

    def logit(shared: Tensor) -> Tensor:
        return affine(classifier, 2 * jax.lax.stop_gradient(shared) - shared)[:, 0]

    on_source = jnp.mean(jax.nn.softplus(logit(source)))
    return (on_source + jnp.sum(target_share * jax.nn.softplus(-logit(target)))) / 2


def specific(source: Tensor, target: Tensor) -> Tensor:
    """Eq. 19, between the same points' domain features in the two networks."""
    return jnp.mean(jnp.abs(source - target))


def plain_loss(layers: Any, batch: Batch, noise: Tensor) -> Tensor:
    """The loss of a network that learns from one level alone."""
    features = hidden(layers, batch.x, (*_kept(batch, noise), 1))
    return mse(affine(layers[3], features), batch.y, batch.share)


def msd_loss(layers: Any, batch: Batch, fixed: tuple[Tensor, Reference]) -> Tensor:
    """Eq. 20 and 16. After the hidden layers come the heads, the output, the decoder and the classifier."""
    noise, (source, cheap_x, bandwidth, weights) = fixed
    heads, output, decoder, classifier = layers[3:]
    rows = len(batch.x)
    width = WIDTHS[-1]
    share = batch.share.max(axis=1)
    share = share / share.sum()
    kept = jnp.concatenate([_kept(batch, noise)[1], jnp.ones((len(cheap_x), WIDTHS[1]), noise.dtype)])
    in_target = hidden(layers, jnp.concatenate([batch.x, cheap_x]), (1, kept, 1))
    both = affine(heads, jnp.concatenate([in_target, hidden(source, cheap_x)]))
    # The expensive points in the target network; cheap points in the target; those again in the source.
    expensive, moved, cheap = jnp.split(both, [rows, len(in_target)])
    decoupling = (
        weights["reconstruction"] * reconstruction(decoder, expensive, in_target[:rows], share)
        + weights["confusion"] * confusion(classifier, cheap[:, :width], expensive[:, :width], share)
        + weights["specific"] * specific(cheap[:, width:], moved[:, width:])
    )
    return (
        weights["mse"] * mse(affine(output, expensive), batch.y, batch.share)
        + weights["mmd"] * mmd(cheap[:, :width], expensive[:, :width], share, bandwidth)
        + weights["structure"] * structure(cheap[:, :width], moved[:, :width], bandwidth)
        + weights["decoupling"] * decoupling
    )


def _kept(batch: Batch, noise: Tensor) -> list[Tensor]:
    """Dropout factors. A window on one table of noise is far cheaper than fresh random numbers."""
    rows, inputs = batch.x.shape
    window = jax.lax.dynamic_slice_in_dim(noise, batch.offset, rows * sum(WIDTHS[:2]))
    parts = zip(jnp.split(window, [rows * WIDTHS[0]]), batch.dropout, strict=True)
    return [dropout_factors(part.reshape(rows, -1), rate, inputs) for part, rate in parts]


def _squared_distances(points: Tensor) -> Tensor:
    lengths = jnp.sum(points**2, axis=1)
    return lengths[:, None] + lengths - 2 * points @ points.T


def _adjacency(points: Tensor, bandwidth: Tensor) -> Tensor:
    """Each point's nearest neighbours, weighted by a kernel so that there is a gradient."""
    distances = _squared_distances(points)
    rank = jnp.sum(distances[:, :, None] < distances[:, None, :], axis=1)
    return jnp.where(rank <= NEIGHBOURS, jnp.exp(-distances / bandwidth), 0)
