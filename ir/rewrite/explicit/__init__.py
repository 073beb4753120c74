"""Spells out what no kernel does directly, and each copy. Every level of optimisation needs it."""
