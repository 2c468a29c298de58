"""Finds what there is to audit."""
