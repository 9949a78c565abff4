"""A family is a kind of model, with its recipes, stages and export. `family.py` says what it gives.

A new one is a folder whose `family.py` has a `FAMILY`, and a name here.
"""

# The first serves where nothing names one: its recipes are stored without a `family`.
BUILT_IN = ("wave2body", "stream", "baseline", "heatmap")
