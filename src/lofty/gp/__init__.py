"""Arrays in, predictions out. No files, names or printing."""

import numpy as np

# glibc returns freed memory to the system, unless it has seen a larger block freed. Fetching the pages of
# every temporary array again would add half to the time of a prediction. This block is never touched.
np.empty(30_000_000, dtype=np.uint8)
