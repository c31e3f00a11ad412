"""The compiled engine: many replications side by side, in blocks that stay in the processor's cache."""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from osasim.channels.group import WORD, Occupancy, Words
from osasim.compiling.steps import StoppedError
from osasim.metrics.scores import Scores
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.slotted.meters import Meters
from osasim.slotted.recording import Recording
from osasim.slotted.trial import Trial

_LEDGER_ENTRIES = 2**17
_OCCUPANCY_WORDS = 2**17
_LANE_STATES = 2**14  # channels x lanes; a few such arrays fit the cache
_BATCH_STATES = 2**23  # slots x channels x lanes
_FIRST_STRIDE, _STRIDE_SECONDS = 128, 0.3


def best_width(scenario: Scenario) -> int:
    """How many replications it best runs side by side."""
    states = scenario.band.size * scenario.users.count
    narrowest = max(1, min(2**20 // states, 16))
    cached = min(_LANE_STATES // states, 128)
    # Setting a batch up takes as long as a million channel-slots, so short runs go wider than the cache.
    worth_setting_up = min(_BATCH_STATES // (states * scenario.slots), 8 * _LANE_STATES // states, 8192)
    return max(narrowest, max(cached, worth_setting_up) // 8 * 8)


def is_ours(scenario: Scenario, policies: Sequence[ListedPolicy]) -> bool:
    """Whether the work is of a known size. A class or a function of a user's may take any time, and any memory."""
    own = (group.policy.is_open for listed in policies for group in listed.groups)
    return not (any(own) or scenario.band.plain_classes or scenario.reward or scenario.own_metrics)


def run_lanes(
    scenario: Scenario,
    policies: Sequence[ListedPolicy],
    replications: range,
    advance: Callable[[int], None],
    recordings: Sequence[Recording | None],
    own_code: bool = True,
    meters: Callable[[int], Meters] | None = None,
) -> list[Scores | StoppedError]:
    """Occupancy does not depend on the policy, so each block is drawn once and played by all.

    `meters` makes those of a number of replications, in place of the scenario's own.
    """
    words, rows = block_for(scenario, len(replications))
    trials: dict[int, Trial] = {}
    for place, (listed, recording) in enumerate(zip(policies, recordings, strict=True)):
        with listed.named():
            trials[place] = Trial(scenario, listed, replications, words, rows, recording=recording, own_code=own_code)
        if meters:
            trials[place].meters = meters(len(replications))
    stopped: dict[int, StoppedError] = {}
    stride = _FIRST_STRIDE if is_ours(scenario, policies) else 1
    for first, last in blocks(scenario, replications, words):
        start = first
        while start < last:
            # A slow policy plays a few slots at a time, so that the run can be stopped.
            stop, began = min(start + stride, last), time.monotonic()
            for place, trial in list(trials.items()):
                trial.ledger.block_start[0] = first
                try:
                    with trial.listed.named():
                        trial.play(start, stop)
                except StoppedError as error:
                    stopped[place] = error
                    del trials[place]
            advance((stop - start) * len(replications))
            pace = (stop - start) * _STRIDE_SECONDS / max(time.monotonic() - began, 1e-6)
            start, stride = stop, int(min(pace, 32 * stride, rows)) + 1
        for trial in trials.values():
            trial.meters.add(trial.ledger, last - first)
        if not trials:
            break
    return [stopped.get(place) or trials[place].scores() for place in range(len(policies))]


def block_for(scenario: Scenario, replications: int) -> tuple[Words, int]:
    """Room for the occupancy of one block, and the slots in that block."""
    channels = scenario.band.size
    entries_per_word = WORD * replications * scenario.users.count * scenario.sensing.per_slot
    fitting = min(_LEDGER_ENTRIES // entries_per_word, _OCCUPANCY_WORDS // (channels * replications))
    words = max(1, min(fitting, -(-scenario.slots // WORD)))
    return np.zeros((words, channels, replications), np.uint64), min(words * WORD, scenario.slots)


def blocks(scenario: Scenario, replications: range, words: Words) -> Iterator[tuple[int, int]]:
    return blocks_of(scenario.band.occupancy(scenario.seed, replications), scenario.slots, words)


def blocks_of(fill: Occupancy, slots: int, words: Words) -> Iterator[tuple[int, int]]:
    """Fill `words` with each block in turn, and give its range of slots."""
    for first in range(0, slots, len(words) * WORD):
        last = min(first + len(words) * WORD, slots)
        fill(words[: -(-(last - first) // WORD)], first)
        yield first, last
