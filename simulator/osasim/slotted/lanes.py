"""The compiled engine: many replications side by side, in blocks that stay in the processor's cache."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from osasim.channels.group import WORD, Occupancy, Words
from osasim.compiling.steps import StoppedError
from osasim.metrics.scores import Scores
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.slotted.meters import Meters
from osasim.slotted.recording import Recording
from osasim.slotted.trial import Trial, is_large

_LEDGER_ENTRIES = 2**17
_OCCUPANCY_WORDS = 2**17
_LANE_STATES = 2**14  # channels x lanes; a few such arrays fit the cache
_BATCH_STATES = 2**23  # slots x channels x lanes
_FIRST_STRIDE, _STRIDE_SECONDS = 128, 0.3


def best_width(scenario: Scenario) -> int:
    """How many replications it best runs side by side."""
    states = scenario.band.size * scenario.users.count
    narrowest = max(1, min(2**20 // states, max(16 // scenario.users.count, 4)))
    cached = min(_LANE_STATES // states, 128)
    # Setting a batch up takes as long as a million channel-slots, so short runs go wider than the cache.
    worth_setting_up = min(_BATCH_STATES // (states * scenario.slots), 2 * _LANE_STATES // scenario.band.size, 2048)
    return max(narrowest, max(cached, worth_setting_up) // 8 * 8)


def is_ours(scenario: Scenario, policies: Sequence[ListedPolicy]) -> bool:
    """Whether the work is of a known size. A class or a function of a user's may take any time, and any memory."""
    own = (group.policy.is_open for listed in policies for group in listed.groups)
    return not (any(own) or scenario.band.plain_classes or scenario.reward or scenario.own_metrics)


def record_opening(scenario: Scenario, listed: ListedPolicy, replication: int, recording: Recording) -> None:
    """For a run that leaves out some of what a recording holds."""
    opening = scenario.fresh(given_slots=len(recording.reward), given_replications=1)
    vars(opening).update(band=scenario.band, problem=scenario.problem)
    replications, (words, rows) = range(replication, replication + 1), block_for(opening, 1)
    trial = Trial(opening, listed, replications, words, rows, recording=recording)
    for first, last in blocks(opening, replications, words):
        trial.ledger.block_start[0] = first
        trial.play(first, last)


class Lanes:
    """Plays one batch of replications after another. `meters` makes those of a batch, given its size.

    `watch` is shown the choices [slot, pick, lane] soon after they are made, and may raise to give the batch up.
    """

    def __init__(
        self,
        scenario: Scenario,
        policies: Sequence[ListedPolicy],
        own_code: bool = True,
        meters: Callable[[int], Meters] | None = None,
        watch: Callable[[Any], None] | None = None,
    ) -> None:
        self.scenario, self.policies, self._own_code = scenario, policies, own_code
        self._meters, self._ours = meters or partial(Meters, scenario), is_ours(scenario, policies)
        self._sparse = self._ours and _looks_at_few(scenario, policies)
        self._last: tuple[Words, int, list[Trial]] | None = None
        self._batches, self._watch = 0, watch

    def run(
        self, replications: range, advance: Callable[[int], None], recordings: Sequence[Recording | None]
    ) -> list[Scores | StoppedError]:
        """Occupancy does not depend on the policy, so each block is drawn once and played by all."""
        scenario, (words, rows, all_trials) = self.scenario, self._set_up(replications, recordings)
        trials, stopped = dict(enumerate(all_trials)), dict[int, StoppedError]()
        stride, growth = (4, 2) if self._watch and not self._batches else (_FIRST_STRIDE if self._ours else 1, 32)
        self._batches += 1
        for first, last in _in_steps(scenario.slots, rows) if self._sparse else blocks(scenario, replications, words):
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
                    if self._watch:
                        self._watch(trial.ledger.chosen[start - first : stop - first])
                advance((stop - start) * len(replications))
                pace = (stop - start) * _STRIDE_SECONDS / max(time.monotonic() - began, 1e-6)
                start, stride = stop, int(min(pace, growth * stride, rows)) + 1
            for trial in trials.values():
                trial.meters.add(trial.ledger, last - first)
            if not trials:
                break
        return [stopped.get(place) or trials[place].scores() for place in range(len(all_trials))]

    def _set_up(self, replications: range, recordings: Sequence[Recording | None]) -> tuple[Words, int, list[Trial]]:
        """The words of a block, its slots, and a trial for each policy."""
        if self._last and self._last[0].shape[-1] == len(replications) and not any(recordings):
            words, rows, trials = self._last
            for trial in trials:
                trial.restart(replications)
        else:
            self._last, (words, rows) = None, block_for(self.scenario, len(replications), self._sparse)
            trials = [
                self._trial(*each, replications, words, rows) for each in zip(self.policies, recordings, strict=True)
            ]
            # A first batch is often the only one.
            if self._ours and self._batches and not any(recordings):
                self._last = words, rows, trials
                for trial in trials:
                    trial.keep_start()
        for trial in trials:
            trial.meters = self._meters(len(replications))
        return words, rows, trials

    def _trial(
        self, listed: ListedPolicy, recording: Recording | None, replications: range, words: Words, rows: int
    ) -> Trial:
        with listed.named():
            if not self._sparse:
                return Trial(
                    self.scenario, listed, replications, words, rows, recording=recording, own_code=self._own_code
                )
            if recording:
                record_opening(self.scenario, listed, replications[0], recording)
            return Trial(self.scenario, listed, replications, np.zeros_like(words), rows, sparse=True)


def _looks_at_few(scenario: Scenario, policies: Sequence[ListedPolicy]) -> bool:
    """Whether it pays to draw only the words that are looked at, each of which then costs several times as much."""
    band, looks = scenario.band, scenario.users.count * scenario.sensing.per_slot * len(scenario.policies)
    if band.size < 4 * looks * min(scenario.slots, WORD) or band.stepped or band.observed or not is_large(scenario):
        return False
    oracles = (group.policy.oracle for listed in policies for group in listed.groups)
    return all(group.is_separable for group in band.sensed) and not any(oracles)


def block_for(scenario: Scenario, replications: int, sparse: bool = False) -> tuple[Words, int]:
    """Room for the occupancy of one block, and the slots in that block."""
    channels = scenario.band.size
    entries_per_word = WORD * replications * scenario.users.count * scenario.sensing.per_slot
    fitting = _LEDGER_ENTRIES // entries_per_word
    fitting = fitting if sparse else min(fitting, _OCCUPANCY_WORDS // (channels * replications))
    words = max(1, min(fitting, -(-scenario.slots // WORD)))
    return np.zeros((1 if sparse else words, channels, replications), np.uint64), min(words * WORD, scenario.slots)


def blocks(scenario: Scenario, replications: range, words: Words) -> Iterator[tuple[int, int]]:
    return blocks_of(scenario.band.occupancy(scenario.seed, replications), scenario.slots, words)


def blocks_of(fill: Occupancy, slots: int, words: Words) -> Iterator[tuple[int, int]]:
    """Fill `words` with each block in turn, and give its range of slots."""
    for first, last in _in_steps(slots, len(words) * WORD):
        fill(words[: -(-(last - first) // WORD)], first)
        yield first, last


def _in_steps(slots: int, rows: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + rows, slots)) for first in range(0, slots, rows))
