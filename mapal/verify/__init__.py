"""Compares the oracle with each rewrite and with the compiled program, raw and optimised."""
