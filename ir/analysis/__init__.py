"""Analyses. Each is a pure function from the IR to a frozen plan, and writes nothing on the IR."""
