"""The Python interface, whose public names the `mapal` package gives out."""
