"""Draws the Mandelbrot set.

python examples/mandelbrot/mandelbrot.py [WIDTH]
"""

import sys
from pathlib import Path

from PIL import Image

import mapal

LIMIT = 100


def main(width: int = 480) -> None:
    mandelbrot = mapal.load(Path(__file__).with_name("mandelbrot.mapal"))
    centre = {"re": -0.7, "im": 0.0}
    times = mandelbrot.escape_times(width * 2 // 3, width, centre, 3.5 / width, LIMIT)
    Image.fromarray(mandelbrot.paint(times, LIMIT)).save("mandelbrot.png")
    print("wrote mandelbrot.png")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
