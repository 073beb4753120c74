"""Prices a European call beside the Black-Scholes formula, and an Asian one, which has no formula.

python examples/options/options.py [PATHS]
"""

import sys
from math import exp, log, sqrt
from pathlib import Path
from statistics import NormalDist

import mapal

MARKET = {"spot": 100.0, "rate": 0.05, "volatility": 0.2}
STRIKE, YEARS = 105.0, 1.0


def black_scholes(spot: float, rate: float, volatility: float) -> float:
    spread, cdf = volatility * sqrt(YEARS), NormalDist().cdf
    d = (log(spot / STRIKE) + rate * YEARS) / spread + spread / 2
    return spot * cdf(d) - STRIKE * exp(-rate * YEARS) * cdf(d - spread)


def main(paths: int = 50_000) -> None:
    options = mapal.load(Path(__file__).with_name("options.mapal"))
    print(f"Black-Scholes  {black_scholes(**MARKET):.3f}")
    for name, dates in ("European", 1), ("Asian, monthly", 12):
        price, error = options.call(MARKET, STRIKE, YEARS, dates, paths, seed=1)
        print(f"{name:14} {price:.3f} +- {error:.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
