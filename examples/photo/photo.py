"""Blurs a photograph, finds its edges and equalises it, and writes the results side by side.

python examples/photo/photo.py [PICTURE]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import mapal

HERE = Path(__file__).parent


def main(picture: str | Path = HERE.parent / "cat.png") -> None:
    photo = mapal.load(HERE / "photo.mapal")
    grey = photo.grey(np.asarray(Image.open(picture).convert("RGB")))
    blurred = photo.blur(grey)
    sheet = np.block([[grey, blurred], [photo.edges(blurred), photo.equalise(grey)]])
    Image.fromarray(sheet).save("photo.png")
    print("wrote photo.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
