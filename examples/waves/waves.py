"""Lets a drop fall before a wall with two slits, and draws the waves at three moments.

python examples/waves/waves.py
"""

from pathlib import Path

import numpy as np
from PIL import Image

import mapal

SIDE = 200


def main() -> None:
    waves = mapal.load(Path(__file__).with_name("waves.mapal"))
    y, x = np.mgrid[:SIDE, :SIDE]
    drop = np.maximum(1 - ((x - 50) ** 2 + (y - 100) ** 2) / 36, 0).astype(np.float32) ** 2
    wall = (abs(x - 90) < 2) & (abs(abs(y - 100) - 20) > 4)
    heights = np.array([waves.simulate(drop, wall, steps) for steps in (60, 130, 220)])
    shades = np.where(wall, 0, np.clip(150 + 2000 * heights, 0, 255)).astype(np.uint8)
    framed = np.pad(shades, [(0, 0), (2, 2), (2, 2)])
    Image.fromarray(np.hstack(framed)).save("waves.png")
    print("wrote waves.png")


if __name__ == "__main__":
    main()
