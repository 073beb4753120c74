"""Times compiled programs beside their peers. `python -m benchmarks` is the command."""
