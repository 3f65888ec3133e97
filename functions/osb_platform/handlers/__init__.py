"""Lambda entry points. Each builds its dependencies on first use, and reads no environment at import."""

import gc

# Importing makes some hundred thousand objects and next to no garbage. At the default threshold, the collector's
# walks over them are a good part of a cold start.
gc.set_threshold(50_000)
