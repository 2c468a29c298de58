"""The checks of a release. `run.py` has them in order."""
