"""The C++ that emitted files are assembled from, and the emulator that runs them on a CPU."""
