"""Repaints a photograph in eight colours.

python examples/palette/palette.py [PICTURE]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import mapal

HERE = Path(__file__).parent
COLOURS, ROUNDS = 8, 10


def main(picture: str | Path = HERE.parent / "cat.png") -> None:
    module = mapal.load(HERE / "palette.mapal")
    image = np.asarray(Image.open(picture).convert("RGB"))
    pixels = image.reshape(-1, 3)
    guess = pixels[np.arange(COLOURS) * len(pixels) // COLOURS].astype(np.float32)
    palette = module.kmeans(pixels, guess, ROUNDS)
    repainted = palette.round().astype(np.uint8)[module.nearest(pixels, palette)]
    Image.fromarray(repainted.reshape(image.shape)).save("palette.png")
    print("wrote palette.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
