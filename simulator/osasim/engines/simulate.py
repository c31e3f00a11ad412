"""Running some replications of a lineup, on whichever engine suits it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from osasim.engines.lineup import Contender, Lineup
from osasim.engines.log import Event, log_table
from osasim.engines.metrics import Scores
from osasim.engines.network.limits import check_network, rough_events
from osasim.engines.slotted import run_slotted
from osasim.errors import InputError, TooLargeError
from osasim.metrics import Mean
from osasim.metrics.common import REGRET
from osasim.scenario import Scenario

if TYPE_CHECKING:
    import pandas as pd

Engine = Literal["slotted", "event"]

MAX_WORK = {"slotted": 10**14, "event": 10**11}
"""Slots x replications x channels x users: days of one core."""
MAX_USER_CHANNELS = 10**7
MAX_LOGGED_EVENTS = 5 * 10**6
_LANE_STATES = 2**14  # channels x lanes; a few such arrays fit the cache


def choose_engine(lineup: Lineup, wanted: Engine | None = None) -> Engine:
    """The engine that will run the lineup. Refuses one that cannot, and work that would never end."""
    scenario = lineup.scenario
    uncompiled = [contender.label for contender in lineup.everyone if not contender.compiled]
    if wanted not in (None, *MAX_WORK):
        raise InputError(f'engine = {wanted!r}: must be "slotted" or "event"')
    if wanted == "slotted" and uncompiled:
        raise InputError(f"policy {uncompiled[0]!r} is plain Python, so it needs the event engine")
    if wanted == "slotted" and scenario.needs_network:
        reasons = [*scenario.network_departures, *scenario.band.departures, "it has [traffic] or [mac]"]
        raise InputError(f"the slotted engine cannot run this scenario, since {reasons[0]}; it needs the event engine")
    engine = wanted or ("event" if uncompiled or scenario.needs_network else "slotted")
    states = scenario.band.size * scenario.users.count
    if states > MAX_USER_CHANNELS:
        raise TooLargeError(f"channels x users is {states:,}; the limit is {MAX_USER_CHANNELS:,}")
    if scenario.needs_network:
        check_network(lineup)
    elif (work := scenario.slots * scenario.replications * states) > MAX_WORK[engine]:
        raise TooLargeError(
            f"slots x replications x channels x users is {work:.2g}, and the {engine} engine's limit is "
            f"{MAX_WORK[engine]:.0e}; lower slots or replications"
        )
    return engine


def best_width(scenario: Scenario) -> int:
    """How many replications the slotted engine best runs side by side."""
    states = scenario.band.size * scenario.users.count
    widest = 128 if scenario.slots > 256 else 1024
    narrowest = max(1, min(2**20 // states, 16))
    return max(narrowest, min(_LANE_STATES // states // 8 * 8, widest))


def simulate(
    lineup: Lineup,
    replications: range,
    engine: Engine | None = None,
    advance: Callable[[int], None] = lambda slots: None,
) -> list[Scores]:
    """The scores of `lineup.everyone`. A replication's numbers do not depend on which others run with it.

    `advance` is told of every so many slots x replications done, and may raise to stop the run.
    The slotted engine releases the GIL, so threads may share a lineup.
    """
    scenario = lineup.scenario
    if choose_engine(lineup, engine) == "slotted":
        width = min(best_width(scenario), lineup.most_replications)
        batches = [replications[first : first + width] for first in range(0, len(replications), width)]
        parts = [run_slotted(scenario, lineup.everyone, batch, advance) for batch in batches]
    else:
        runners = [_event_runner(scenario, contender) for contender in lineup.everyone]
        with np.errstate(all="ignore"):  # Plain Python policies then divide and overflow as compiled ones do.
            parts = [
                [run(replication, advance if place == 0 else lambda slots: None) for place, run in enumerate(runners)]
                for replication in replications
            ]
    scores = join(parts)
    if lineup.benchmark:
        for own in scores[:-1]:
            own.samples[REGRET] = Mean(scores[-1].totals[-1] - own.totals[-1])
    return scores


def _event_runner(scenario: Scenario, contender: Contender) -> Callable[..., Scores]:
    """A function of (replication, advance, log = None)."""
    from osasim.engines.event import run_slots
    from osasim.engines.network.run import Network

    return Network(scenario, contender).run if scenario.needs_network else partial(run_slots, scenario, contender)


def event_log(lineup: Lineup, replication: int = 0) -> "pd.DataFrame":
    """Everything that happens in one replication, for each policy in turn. Times are in seconds, or else slots."""
    import pandas as pd

    scenario = lineup.scenario
    choose_engine(lineup, "event")
    events = rough_events(scenario) if scenario.needs_network else scenario.slots * scenario.users.count
    if (lines := 4 * events * len(lineup.contenders)) > MAX_LOGGED_EVENTS:
        raise TooLargeError(
            f"the log would have some {lines:.0e} lines; the limit is {MAX_LOGGED_EVENTS:,}: lower slots"
        )
    tables = []
    for contender in lineup.contenders:
        log: list[Event] = []
        _event_runner(scenario, contender)(replication, lambda slots: None, log)
        tables.append(log_table(log, contender.label, scenario.slot_length))
    return pd.concat(tables, ignore_index=True)


def join(parts: list[list[Scores]]) -> list[Scores]:
    """The results of consecutive ranges of replications, as those of one range."""
    return [
        Scores(
            {
                metric: first.join(*(part.samples[metric] for part in own[1:]))
                for metric, first in own[0].samples.items()
            },
            np.concatenate([part.totals for part in own], axis=1),
        )
        for own in zip(*parts, strict=True)
    ]
