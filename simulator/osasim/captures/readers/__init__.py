"""One layout a file, and the text, clocks and hops that they share."""

from typing import Literal

Layout = Literal["sweeps", "fftw", "table", "long", "transposed", "blocks", "npy"]
