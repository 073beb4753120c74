"""From literals, `.npy` files and arrays to a checked call of an entry point."""
