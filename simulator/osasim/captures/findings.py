"""What was read and how the model fits, in plain words."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from osasim.captures.capture import Cells, some
from osasim.captures.counting import Tally
from osasim.captures.estimates import idle_share
from osasim.captures.frequencies import in_megahertz
from osasim.captures.judging import LEVEL, Verdict
from osasim.captures.measuring import Measured
from osasim.captures.modelling import Modelled
from osasim.captures.models.choosing import LEAST_PERIODS, MOST_CHANNELS
from osasim.captures.states import BUSY, IDLE, UNKNOWN
from osasim.schema import Floats

_FEW_TRANSITIONS = 30


def about_file(measured: Measured, sensitivity: pd.DataFrame | None) -> Iterator[str]:
    capture, (states, gaps), threshold_db, unclear = measured
    slots, channels = states.shape
    size = f"{slots:,} slot{'s' * (slots > 1)} of {channels:,} channel{'s' * (channels > 1)}"
    if capture.bins:
        size += f", centred from {in_megahertz(capture.bins.centre.min())} to {in_megahertz(capture.bins.centre.max())}"
    apart = f"; slots are {capture.slot_time:.4g} s apart" if capture.slot_time else ""
    yield f"Found {capture.found}: {size}{apart}."
    yield from (f"Note: {note}." for note in capture.notes)
    if unknown := sum(np.count_nonzero(part == UNKNOWN) for part in np.array_split(states, 64)):
        yield f"Note: {unknown:,} of {states.size:,} cells are unknown; they enter no estimate, and are never usable."
    if len(gaps):
        yield f"Note: a gap in time comes before {some(gaps, 'slot')}; no transition is counted across one."
    if sensitivity is not None and threshold_db is not None:
        origin = "as given" if capture.floor is None else f"estimated from a noise floor of {_range(capture.floor)}"
        shares = ", ".join(f"{share:.1%} at {offset:+g}" for offset, share in sensitivity.itertuples(index=False))
        yield f"Idle is power below {_range(threshold_db)}, {origin}. With that moved, the idle share is {shares} dB."
        if capture.floor is not None and states.min() != BUSY:
            yield "Nothing rises above the floor. A signal that filled the band at all times would look the same."
    if unclear.any():
        yield (
            f"Unclear: noise and signal cannot be told apart in {some(np.flatnonzero(unclear), 'channel', most=16)}. "
            "Their power lies near the threshold, or their floor may be a signal, so they get no verdict on the "
            "model. See the figures, and give --threshold-db if you know better."
        )


def _range(levels_db: Cells) -> str:
    low, high = (f"{round(float(level), 1):g}" for level in (levels_db.min(), levels_db.max()))
    return f"{low} dB" if low == high else f"{low} to {high} dB"


def about_model(modelled: Modelled) -> Iterator[str]:
    if len(modelled.history.states) == 1:
        yield "One sweep shows no change of state, so there is no chain to fit. In the scenarios no state changes."
    elif modelled.unclear.all():
        yield "No verdict on the model, since no channel's states are clear."
    else:
        yield from _about_chain(modelled.tally, modelled.verdict)
        yield from _about_choices(modelled)


def caveat(modelled: Modelled, richer: bool) -> str | None:
    """What every run of the Markov chains or, with `richer`, of the chosen models must say."""
    failed = modelled.failed if richer else modelled.flagged.tolist()
    correlated, unclear = np.flatnonzero(modelled.verdict.correlation < LEVEL), np.flatnonzero(modelled.unclear)
    faults = {
        "the capture is one sweep, which shows no change of state": len(modelled.history.states) == 1,
        f"it lacks the memory or the drift of {some(failed, 'channel')}": len(failed),
        f"it lacks the correlation of {some(correlated, 'channel')}": len(correlated),
    }
    said = []
    if found := [fault for fault, holds in faults.items() if holds]:
        said.append(f"This model does not fit its capture: {'; '.join(found)}. Trust the replay over it.")
    if len(unclear):
        said.append(
            f"Noise and signal could not be told apart in {some(unclear, 'channel')}, so no model was tested there."
        )
    return " ".join(said) or None


def _about_choices(modelled: Modelled) -> Iterator[str]:
    flagged, choices = modelled.flagged, modelled.choices
    if len(flagged) > MOST_CHANNELS:
        yield (
            f"Richer models are fitted when at most {MOST_CHANNELS} channels need one, and {len(flagged):,} do; "
            "join bins with --width or --plan, or keep fewer with --frequencies or --columns."
        )
    elif few := [channel for channel in flagged.tolist() if channel not in choices]:
        yield f"Fewer than {LEAST_PERIODS} periods are too few for a richer model of {some(few, 'channel')}."
    if choices:
        counts = Counter(choice.name for choice in choices.values())
        chosen = "; ".join(
            f"{name} for {some([c for c in choices if choices[c].name == name], 'channel')}" for name in counts
        )
        yield f"Chosen on the last third of the periods, after fitting the rest: {chosen}."
        channel = max(choices, key=lambda each: choices[each].misfit)
        predicted, measured = choices[channel].predicted, choices[channel].measured
        yield (
            f"{'At worst, on' if len(choices) > 1 else 'On'} channel {channel}, the model predicts "
            f"{predicted.idle_share:.1%} idle and a mean wait of {predicted.wait:.3g} slots for an idle one; "
            f"that third has {measured.idle_share:.1%} and {measured.wait:.3g}."
        )
    if modelled.richer:
        warning = caveat(modelled, richer=True)
        yield f"model.toml holds the chosen models, and markov.toml the chains. {warning or ''}".strip()


def _about_chain(tally: Tally, verdict: Verdict) -> Iterator[str]:
    transitions = tally.pairs.sum(axis=1)
    if (unseen := (transitions.sum(axis=2) == 0).any(axis=1)).any():
        yield (
            f"Unknown: p01 or p11 of {unseen.sum():,} of {len(unseen):,} channels, where a state was never seen to be "
            "followed. The scenarios use the channel's idle fraction in its place."
        )
    if (worst := _worst(verdict.order)) is not None:
        after = idle_share(tally.triples[worst])
        state = int(
            np.argmax(np.nan_to_num(np.ptp(after, axis=0)) * tally.triples[worst].sum(axis=2).min(axis=0) ** 0.5)
        )
        now = ("busy", "idle")[state]
        yield (
            f"Not first-order: {_flagged(verdict.order)}. On channel {worst}, P(idle) is {after[IDLE, state]:.3f} "
            f"after idle then {now}, but {after[BUSY, state]:.3f} after busy then {now}."
        )
    if (worst := _worst(verdict.drift)) is not None:
        quarters = ", ".join("-" if np.isnan(share) else f"{share:.2f}" for share in idle_share(tally.cells[worst]))
        yield (
            f"Drifting: {_flagged(verdict.drift)}. Their p01 or p11 differ between quarters of the trace, "
            f"in which channel {worst} is idle {quarters} of the time."
        )
    pairs = verdict.pairs
    if (flagged := pairs.p_value < LEVEL).any():
        pair = np.where(flagged, np.abs(pairs.correlation), -1).argmax()
        yield (
            f"Correlated: {flagged.sum():,} of {len(flagged):,} pairs of {'' if pairs.every_pair else 'nearby '}"
            f"channels. Channels {pairs.first[pair]} and {pairs.second[pair]} have correlation "
            f"{pairs.correlation[pair]:.2f}."
        )
    yield from _not_found(verdict, int(np.minimum(transitions[:, BUSY, IDLE], transitions[:, IDLE, BUSY]).max()))


def _not_found(verdict: Verdict, most_changes: int) -> Iterator[str]:
    questions = {"dependence beyond first order": verdict.order, "drift": verdict.drift}
    if len(verdict.order) > 1:
        questions[f"correlation between {'' if verdict.pairs.every_pair else 'nearby '}channels"] = verdict.correlation
    untested = [name for name, p_values in questions.items() if np.isnan(p_values).all()]
    if passed := [name for name, p_values in questions.items() if np.fmin.reduce(p_values) >= LEVEL]:
        weak = ", though with so few changes of state little could be" * (most_changes < _FEW_TRANSITIONS)
        yield f"Not found{weak}: {'; '.join(passed)}."
    if untested:
        yield f"Too few changes of state to test for: {'; '.join(untested)}."
    if len(untested) + len(passed) < len(questions):
        yield (
            f"So the Markov model does not fit (data that did follow it would be flagged {LEVEL:.0%} of the time). "
            "The intervals assume it, and may be too narrow."
        )


def _worst(p_values: Floats) -> int | None:
    return int(np.nanargmin(p_values)) if (p_values < LEVEL).any() else None


def _flagged(p_values: Floats) -> str:
    return some(np.flatnonzero(p_values < LEVEL), "channel", most=16)
