"""The examples with a Python driver: each agrees with an independent calculation, and its driver
gives just the picture or the text that the docs show."""

import re
import runpy
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import mapal

Image, ndimage, sparse, vq = map(
    pytest.importorskip, ["PIL.Image", "scipy.ndimage", "scipy.sparse", "scipy.cluster.vq"]
)

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "examples.md").read_text()
DRIVERS = re.findall(r"^\$ python examples/(\w+)/", PAGE, re.M)


def on_oracle(name):
    return mapal.load(ROOT / "examples" / name / f"{name}.mapal", "oracle")


@pytest.fixture
def image():
    return np.asarray(Image.open(ROOT / "examples" / "cat.png"))[::7, ::9]


@pytest.mark.parametrize("backend", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", DRIVERS)
def test_a_driver_gives_what_the_docs_show(name, backend, tmp_path, monkeypatch, capsys):
    script = f"examples/{name}/{name}.py"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(mapal, "load", partial(mapal.load, backend=backend))
    monkeypatch.setattr(sys, "argv", [script])
    runpy.run_path(ROOT / script, run_name="__main__")
    (shown,) = re.findall(rf"^\$ python {script}\n(.*?)^```", PAGE, re.M | re.S)
    assert capsys.readouterr().out == shown
    for picture in re.findall(r"wrote (.*)", shown):
        assert np.array_equal(Image.open(picture), Image.open(ROOT / "docs" / "pictures" / picture))


def test_photo(image):
    photo = on_oracle("photo")
    grey = photo.grey(image)
    assert grey == pytest.approx(image @ [0.299, 0.587, 0.114], abs=0.501)
    levels, taps = grey.astype(float), np.array([1, 4, 6, 4, 1]) / 16
    blurred = ndimage.correlate(levels, np.outer(taps, taps), mode="nearest")
    assert np.array_equal(photo.blur(grey), blurred.round())
    gradient = np.hypot(*(ndimage.sobel(levels, axis, mode="nearest") for axis in (0, 1)))
    assert np.array_equal(photo.edges(grey), gradient.round().clip(0, 255))
    shares = np.searchsorted(np.sort(grey, None), grey, "right") / grey.size
    assert photo.equalise(grey) == pytest.approx(255 * shares, abs=0.501)


def test_palette(image):
    pixels = image.reshape(-1, 3)
    guess = pixels[::200] + np.float32([0.13, 0.27, 0.41])  # so that no distances tie
    expected, _ = vq.kmeans2(pixels.astype(float), guess.astype(float), 4, minit="matrix")
    unused = np.float32([[900, 900, 900]])
    found = on_oracle("palette").kmeans(pixels, np.vstack([guess, unused]), 4)
    assert found == pytest.approx(np.vstack([expected, unused]))


def test_waves():
    random = np.random.default_rng(0)
    start, wall = random.standard_normal((9, 14), np.float32), random.random((9, 14)) < 0.2
    water = np.pad(~wall[1:-1, 1:-1], 1)
    now = before = start.astype(float)
    for _ in range(7):
        now, before = water * (2 * now - before + 0.25 * ndimage.laplace(now)), now
    assert on_oracle("waves").simulate(start, wall, 7) == pytest.approx(now, abs=1e-4)


def escape_time(point):
    z, steps = 0, 0
    while steps < 50 and abs(z) <= 2:
        z, steps = z * z + point, steps + 1
    return steps


def test_mandelbrot():
    y, x = np.mgrid[-3:4, -5:6]
    expected = np.vectorize(escape_time)(-0.7 + 0.1j + 0.23 * (x - 1j * y))
    times = on_oracle("mandelbrot").escape_times(7, 11, (-0.7, 0.1), 0.23, 50)
    assert np.array_equal(times, expected)


def test_conjugate_gradients():
    factor = sparse.random_array((40, 40), density=0.05, random_state=0)
    a, b = (factor @ factor.T + sparse.eye_array(40)).tocsr(), np.arange(40.0)
    solve = partial(on_oracle("conjugate_gradients").solve, a.indptr, (a.indices, a.data))
    assert solve(b, 1e-12, 100)[0] == pytest.approx(np.linalg.solve(a.toarray(), b))
    assert (solve(b, 1e-12, 3)[1], solve(0 * b, 1e-12, 100)[1]) == (3, 0)


def test_options():
    driver, call = runpy.run_path(ROOT / "examples/options/options.py"), on_oracle("options").call
    market, strike, years = (driver[name] for name in ("MARKET", "STRIKE", "YEARS"))
    price, error = call(market, strike, years, 1, 40_000, 7)
    assert abs(price - driver["black_scholes"](**market)) < 3 * error < 0.25
    # Without volatility the price only earns its interest.
    price, _ = call((100.0, 0.05, 0.0), 90.0, 2.0, 4, 3, 7)
    mean = np.mean(100 * np.exp(0.05 * np.array([0.5, 1, 1.5, 2])))
    assert price == pytest.approx(np.exp(-0.1) * (mean - 90), rel=1e-5)
