"""What the tests share: building programs, running them anywhere, and comparing the bits."""
