"""The numbers by which a search chooses runs, and a budget is split.

They were set on `benchmarks/designs.py`. Distances are in the unit box.
"""

# Monte Carlo.
DRAWS = 400
DIRECTIONS = 8  # Of the scalarisation of a front, for each draw.
POOL = 400  # Designs from all over the region.
JOINT_POINTS = 170  # About so many are in a joint draw,
LEAST_CANDIDATES = 60  # unless flight conditions would leave fewer designs than this.
MOST_AT_ONCE = 60  # The rest of a larger batch fills the space.

# Each batch of a long study with a quick solver adds this share to the expensive runs.
GROWTH, GROWTH_OF_SEARCH = 1.0, 0.3

# Before its first run, the expensive level is the cheap one plus a smooth discrepancy.
PRIOR_DISCREPANCY = 0.3  # In standard deviations of the output.
PRIOR_LENGTHSCALE = 0.5  # In diagonals of the box.

# Thompson sampling.
STARTS = 5  # Of the descent to the model's local optima.
FRONT = 10  # Designs on the model's front.
CONFIDENCE = 2.0  # A confidence bound lies so many standard deviations from the mean.
GENERATIONS = 2  # For each objective.
NEAR = (0.02, 0.3)  # The shortest and longest steps from an optimum,
MUTATION = (0.003, 0.08)  # and from a draw's best design.
BROOD = 3  # Of so many children, the best by the mean becomes a candidate.
STICK = 0.8  # The chance that a child stays on a bound that its parent is on.
SHRINK = 0.5  # Draws keep this share of their departures from the mean.
TRUST_RADIUS = 0.15  # How far a design may move along its sweep, to first order.

# Expected improvement.
RESOLUTION = 2e-4  # A gain under this share of the way from the median design to the best is none.
LIKELY = 0.9  # The probability with which what is left to gain is bounded.
MODEST_GAIN = 0.1  # Beyond this share of what is left to gain, a gain counts by its logarithm.
BACK_OFFS = (-0.5, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0)  # From active constraints, in standard deviations.
TWINS = 0.005  # The designs of a batch differ by at least this, in some input.
LONGEST_PLAN = 12  # Of the runs of a front.
BASINS, BASIN_GAP = 3, 0.15  # The first batch has so many of the cheap level's optima, so far apart.

# A front's reference point.
CAUTION = 0.3  # The model's least cost counts as so many standard deviations higher.
BEYOND = 0.1  # Past the front's worst corner, as a share of its extent.
LEAST_TRADE_OFF = 0.05  # An end of the front must gain this in one cost for each unit lost in others,
UNSURE_TRADE_OFF = 0.4  # or this, if the gain may be the model's error.

# Integrated variance.
LIKELY_OPTIMA = 80  # The points over which it is summed.
MARGIN_OFFSET = 0.7  # The share of a margin's common error that the last runs will settle anyway.
LEAST_HELP = 0.03  # A level helps if its next runs together remove this share of it.
RUNS_PER_SWEEP = 4  # The rows of a sweep teach no more than so many single runs.

# Cheap runs, when each level has its own budget. These are shares of those that are at no expensive point.
FILLING = 0.45  # They fill the space,
EARLY = 0.65  # come before any expensive run,
STEP = 0.1  # and are chosen at once.

# Cheap runs, within a total budget.
PILOT, PILOT_OF_SEARCH = 0.05, 0.12  # The share that a level may have before it has proved itself.
PILOT_RUNS = 9  # For accuracy, that takes so many expensive runs,
PILOT_PHASE = 0.4  # or this share of the budget.
PAIRED = 0.11  # A level that costs under this share of an expensive run is run at each, while it helps.
LEAST_STEP = 3  # Fewer runs are not worth a fit of their own.
STEP_PER_INPUT = 3  # Of a search, between two expensive batches.
LONGEST_STEP = 100
MOST_CHEAP = 1000  # Fitting has a cost too.

# Scatter.
SCATTER = 0.03  # Runs scatter if the model misses half of them by this share of their standard deviation.
