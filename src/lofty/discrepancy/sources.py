"""All that the expensive level is compared with: its cheap levels, and earlier campaigns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lofty.arrays import Array, Indices
from lofty.gp.cokriging import Cokriging, Reading


@dataclass(frozen=True)
class Sources:
    """The cheap levels; each campaign's response; and each one's correction of a cheap level."""

    cheap: Cokriging
    campaigns: tuple[Cokriging, ...] = ()
    """Each has its expensive level last, and at most one cheap level before it."""
    partners: tuple[int, ...] = ()
    """For each campaign, the cheap level that stands for its own. By default the first."""

    def __len__(self) -> int:
        return len(self.cheap) + len(self.owners)

    def read(self, x: Array) -> Reading:
        cheap = self.cheap.read(x)
        tops = [campaign.read(x) for campaign in self.campaigns]
        for at, level in zip(self.corrected, self.bases, strict=True):
            tops.append(self.campaigns[at].read(x, Reading(cheap.means[level:], cheap.own[level:])))
        if not tops:
            return cheap
        means = np.concatenate([cheap.means, *(top.means[-1:] for top in tops)])
        return Reading(means, (*cheap.own, *(top.own[-1] for top in tops)))

    @cached_property
    def corrected(self) -> list[int]:
        """The campaigns whose correction can be carried over."""
        return [at for at, campaign in enumerate(self.campaigns) if len(campaign) > 1 and len(self.cheap)]

    @cached_property
    def bases(self) -> list[int]:
        """The cheap level to which each of those corrections is applied."""
        return [self.partners[at] if self.partners else 0 for at in self.corrected]

    @cached_property
    def owners(self) -> Indices:
        """The campaign of each source after the cheap levels."""
        return np.array([*range(len(self.campaigns)), *self.corrected], dtype=int)

    @cached_property
    def kinds(self) -> Array:
        """(sources after the cheap levels, 2): marks a response, or else a correction."""
        return np.repeat(np.eye(2), [len(self.campaigns), len(self.corrected)], axis=0)

    @cached_property
    def mixing(self) -> Array:
        """As `Cokriging.mixing`. The error of a campaign's own cheap level is left out."""
        levels = len(self.cheap)
        mixing = np.eye(len(self))
        mixing[:levels, :levels] = self.cheap.mixing
        for row, at, level in zip(
            mixing[levels + len(self.campaigns) :], self.corrected, self.bases, strict=True
        ):
            row += self.campaigns[at].levels[-1].loads[0] * mixing[level]
        return mixing

    @property
    def fitted(self) -> Cokriging:
        """Every kriging, for a later fit to choose from."""
        return Cokriging(tuple(level for chain in (self.cheap, *self.campaigns) for level in chain.levels))
