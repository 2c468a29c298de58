"""Pointers to published versions, and the formulae, manifests and flags that follow them."""
