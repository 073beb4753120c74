"""Schedules: how a parallel node is spread over threads, as data. Nothing here writes C++."""
