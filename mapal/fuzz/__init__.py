"""The differential sweep: generated programs, judged in batches, and shrunk if they fail."""
