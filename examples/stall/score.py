"""Fit 40 polars that include the stall, and print each output's RMSE over its standard deviation."""

from pathlib import Path

import lofty

here = Path(__file__).parent
model = lofty.fit(here / "train.csv", outputs=["CL", "CD"])
test = lofty.read(here / "test.csv")
predicted = model.predict(test)
for output, error in model.errors().items():
    unseen = ((predicted[output] - test[output]) ** 2).mean() ** 0.5 / test[output].std(ddof=0)
    print(f"{output}: {error:.0%} expected, {unseen:.0%} on unseen shapes")
