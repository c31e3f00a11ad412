"""SigMF recordings, whose I/Q samples become the power in each bin and slot by Welch's method."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from osasim.captures.capture import Bins, Capture, check_size
from osasim.captures.options import Reading
from osasim.captures.readers.extras import extra
from osasim.errors import InputError

SUFFIXES = (".sigmf", ".sigmf-meta", ".sigmf-data")

_BINS = 64
_BINS_IN_A_CHANNEL = 8
_SLOT_SECONDS = 1e-3
_LEAST_FRAMES = 16
"""A default slot averages at least so many transforms, which steadies the noise to about 1 dB."""
_BLOCK_SAMPLES = 2**20


def read_sigmf(path: Path, reading: Reading) -> Capture:
    from scipy.signal import welch

    recording, rate, centre, starts = _open(path)
    narrowest = reading.width or (2e6 if reading.plan else rate)
    size = max(_BINS, 2 ** int(np.ceil(np.log2(_BINS_IN_A_CHANNEL * rate / narrowest))))
    length = round(rate * (reading.slot_time or max(_SLOT_SECONDS, _LEAST_FRAMES * size / rate)))
    if length < size:
        raise InputError(f"slot_time must be at least {size / rate:.3g} s, which {size} bins take at {rate:g} Hz")
    segments = [(first, (stop - first) // length) for first, stop in pairwise([*starts, recording.sample_count])]
    if not (slots := sum(count for _, count in segments)):
        raise InputError(f"it is shorter than one slot of {length / rate:.3g} s; give a shorter --slot-time")
    check_size(slots * size)
    parts, together = [], max(1, _BLOCK_SAMPLES // length)
    for first, count in segments:
        for done in range(0, count, together):
            samples = recording.read_samples(first + done * length, min(together, count - done) * length)
            two_sided = np.iscomplexobj(samples)
            hertz, density = welch(
                samples.reshape(-1, length), rate, "blackmanharris", size, detrend=False, return_onesided=not two_sided
            )
            with np.errstate(divide="ignore"):
                parts.append(10 * np.log10(density[:, hertz.argsort()] * rate / size, dtype=np.float32))
    hertz = centre + np.sort(hertz)
    gaps = np.setdiff1d(np.cumsum([count for _, count in segments]), [0, slots])
    return Capture(
        np.concatenate(parts),
        f"a SigMF recording at {rate / 1e6:g} MS/s",
        bins=Bins(hertz, np.full(len(hertz), rate / size), float(hertz[0])),
        gaps=gaps,
        slot_time=length / rate,
        unit_known=True,
    )


def _open(path: Path) -> tuple[Any, float, float, list[int]]:
    """The recording, its sample rate and centre frequency, and the first sample of each segment."""
    sigmf = extra("sigmf", "sigmf")
    try:
        recording = sigmf.fromfile(str(path), skip_checksum=True)
        rate, segments = float(recording.get_global_field("core:sample_rate") or 0), recording.get_captures() or [{}]
        offset = recording.get_global_field("core:offset") or 0
        starts = sorted(max(0, int(each.get("core:sample_start", 0)) - offset) for each in segments)
        centres = {float(each["core:frequency"]) for each in segments if "core:frequency" in each}
    except Exception as error:  # The library passes on whatever JSON, tar or a missing key raises.
        raise InputError(f"it is not a whole SigMF recording: {error}") from None
    refusals = {
        "its samples are missing; keep the .sigmf-data file beside it": recording.data_file is None
        and recording.data_buffer is None,
        "its metadata has no core:sample_rate; add it": not 0 < rate < np.inf,
        "it holds several receivers' samples (core:num_channels); split it": recording.num_channels != 1,
        "it is retuned between its captures; split it by core:frequency": len(centres) > 1,
        "it has headers among its samples (core:header_bytes); remove them": any(
            each.get("core:header_bytes") for each in segments[1:]
        ),
    }
    for reason in filter(refusals.get, refusals):
        raise InputError(reason)
    return recording, rate, max(centres, default=0.0), [min(start, recording.sample_count) for start in starts]
