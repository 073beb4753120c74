"""The categorical IR: typed values, morphisms with nested bodies, rewrites and analyses."""
