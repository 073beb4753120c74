"""What the compiler made of a program, and how long that takes: `explain` and `bench`."""
