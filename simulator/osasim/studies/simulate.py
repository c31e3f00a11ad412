"""Running some replications of an experiment, each policy on the engine that suits it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any, Literal, cast, get_args

from osasim.compiling.steps import StoppedError
from osasim.errors import InputError, TooLargeError
from osasim.metrics import Mean
from osasim.metrics.common import REGRET
from osasim.metrics.scores import Scores, join
from osasim.network.limits import check_network
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.slotted.lanes import Lanes, best_width, is_ours
from osasim.slotted.narrowing import NarrowLanes
from osasim.studies.experiment import Experiment

Engine = Literal["slotted", "network", "event"]
_ENGINES = get_args(Engine)
Advance = Callable[[int], None]

MAX_WORK = {"slotted": 10**14, "event": 10**11}
"""Slots x replications x channels x users: days of one core."""
MAX_USER_CHANNELS = 10**7
_WIDEST_OPEN = 128


def choose_engine(experiment: Experiment, wanted: Engine | None = None) -> Engine:
    """The slowest engine that the experiment needs. Refuses one that cannot run it, and work that would never end."""
    scenario = experiment.scenario
    networked = [listed for listed in experiment.everyone if listed.needs_network(scenario)]
    if wanted not in (None, *_ENGINES):
        raise InputError(f'engine = {wanted!r}: must be "slotted", "network" or "event"')
    if wanted == "network" and not networked:
        raise InputError("the network engine needs a network: give the scenario [traffic] or [mac]")
    if wanted == "network" and scenario.processes:
        raise InputError("the network engine is compiled, so it cannot run SimPy processes; they need the event engine")
    if wanted == "slotted" and networked:
        reasons = [*scenario.network_mismatches, *scenario.band.mismatches, "it has [traffic] or [mac]"]
        reason = reasons[0] if scenario.needs_network else "periodic sensing sends on channels that it did not sense"
        raise InputError(f"the slotted engine cannot run this scenario, since {reason}; it needs the network engine")
    engine = wanted or ("event" if scenario.processes else "network" if networked else "slotted")
    states = scenario.band.size * scenario.users.count
    if states > MAX_USER_CHANNELS:
        raise TooLargeError(f"channels x users is {states:,}; the limit is {MAX_USER_CHANNELS:,}")
    if networked:
        check_network(scenario, networked, experiment.benchmark)
    elif (work := scenario.slots * scenario.replications * states) > MAX_WORK[engine]:
        raise TooLargeError(
            f"slots x replications x channels x users is {work:.2g}, and the {engine} engine's limit is "
            f"{MAX_WORK[engine]:.0e}; lower slots or replications"
        )
    return engine


def simulate(
    experiment: Experiment,
    replications: range,
    engine: Engine | None = None,
    advance: Advance = lambda slots: None,
    watchers: Sequence[Any] = (),
    curves: int | None = None,
    ready: Mapping[int, Scores] | None = None,
) -> list[Scores]:
    """The scores of `experiment.everyone`. A replication's numbers do not depend on which others run with it.

    `advance` is told of every so many slots x replications done, and may raise to stop the run. `watchers` note the
    first replication of the first policies. With `curves`, only so many of the first replications keep their `totals`
    and `rewards`. `ready` has the scores of some policies, by their places. The compiled engines release the GIL, so
    threads may share an experiment.
    """
    scenario, everyone = experiment.scenario, experiment.everyone
    choose_engine(experiment, engine)
    laned = [place for place, listed in enumerate(everyone) if engine != "event" and not listed.needs_network(scenario)]
    lanes = _SideBySide(experiment, [place for place in laned if place not in (ready or ())])
    width = min(lanes.width, experiment.most_replications) if len(laned) == len(everyone) else 1
    width = width if is_ours(scenario, everyone) else min(width, _WIDEST_OPEN)
    if ready:
        laned, width = lanes.places, len(replications)
        advance(0 if laned else scenario.slots * len(replications))
    parts: list[list[Scores]] = [[] for _ in everyone]
    runners: dict[int, Callable[..., Scores]] = {}
    for first in range(0, len(replications), width):
        batch, watching = replications[first : first + width], dict(enumerate(() if first else watchers))
        found = {**(ready or {}), **lanes.run(batch, advance, watching)}
        for place in range(len(everyone)):
            if not isinstance(found.get(place), Scores):
                told = advance if place == 0 and not laned else lambda slots: advance(0)
                watched = [watching.get(place), *[None] * (len(batch) - 1)]
                runners[place] = runners.get(place) or one_at_a_time(scenario, everyone[place], engine)
                found[place] = join([*map(runners[place], batch, repeat(told), watched)])
        scores = [cast(Scores, found[place]) for place in range(len(everyone))]
        for own in scores[:-1] if experiment.benchmark else ():
            own.samples[REGRET] = Mean(scores[-1].rewards[-1] - own.rewards[-1])
        for part, own in zip(parts, scores, strict=True):
            part.append(own if curves is None else own.with_curves_of(max(curves - first, 0)))
    return list(map(join, parts))


class _SideBySide:
    """The policies at some places, on the compiled engine. Those that need the whole band share its histories."""

    def __init__(self, experiment: Experiment, places: list[int]) -> None:
        wanted = ((place, own) for place, own in experiment.narrowings.items() if place in places)
        self.places, self._narrow = places, {place: NarrowLanes(own) for place, own in wanted if own.leaves_some_out}
        self._whole = [place for place in places if place not in self._narrow]
        self._lanes = Lanes(experiment.scenario, [experiment.everyone[place] for place in self._whole])
        bands = [own.part.scenario for own in self._narrow.values()] + [experiment.scenario] * bool(self._whole)
        self.width = min(map(best_width, bands), default=1)

    def run(self, batch: range, advance: Advance, watching: dict[int, Any]) -> dict[int, Scores | StoppedError]:
        together = self._lanes.run(batch, advance, [*map(watching.get, self._whole)]) if self._whole else []
        found = dict(zip(self._whole, together, strict=True))
        for place, own in self._narrow.items():
            found[place] = own.run(batch, (lambda slots: advance(0)) if found else advance, watching.get(place))
        return found


def one_at_a_time(scenario: Scenario, listed: ListedPolicy, engine: Engine | None) -> Callable[..., Scores]:
    """A function of (replication, advance, watcher).

    Where a user's compiled code stops, Python plays the replication again, and names the mistake or goes on.
    """
    from osasim.network.run import Network
    from osasim.slotted.event import run_events

    slotted = partial(run_events if engine == "event" else _run_lane, scenario, listed)
    run = Network(scenario, listed, engine == "event").run if listed.needs_network(scenario) else slotted

    def run_one(replication: int, advance: Advance, watcher: Any) -> Scores:
        with listed.named():
            try:
                return run(replication, advance, watcher, True)
            except StoppedError as error:
                reason = str(error)
            scores = run(replication, lambda slots: advance(0), watcher, False)
        return scores._replace(notes=(*scores.notes, reason), in_python=True)

    return run_one


def _run_lane(
    scenario: Scenario, listed: ListedPolicy, replication: int, advance: Advance, watcher: Any, own_code: bool
) -> Scores:
    (scores,) = Lanes(scenario, [listed], own_code).run(range(replication, replication + 1), advance, [watcher])
    if isinstance(scores, StoppedError):
        raise scores
    return scores
