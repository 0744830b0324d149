"""The four Lambda functions. Each unpacks its event and calls the core."""

import gc

# A cold start makes about 100,000 objects that last. At the default of 700, collecting takes a sixth of its time.
gc.set_threshold(100_000)
