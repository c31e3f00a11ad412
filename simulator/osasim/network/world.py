"""A network, made once and then started for one replication after another."""

from collections.abc import Callable, Collection
from typing import Any

import numba
import numpy as np

from osasim.channels.shapes import Shape
from osasim.compiling.steps import Program, StoppedError
from osasim.errors import InputError
from osasim.log import Event
from osasim.network import loop, nodes, notes
from osasim.network.choosers import STAGES, choosers
from osasim.network.clock import NOTHING, PAUSE, STUCK
from osasim.network.feeds import Feeds
from osasim.network.layout import dismiss, lay_out_clock, lay_out_rules, lay_out_users
from osasim.network.limits import rough_events
from osasim.network.mac.classes import mac_class, mac_step
from osasim.network.phy import incumbents
from osasim.network.phy.graph import Conflicts
from osasim.network.phy.layout import Propagating
from osasim.network.state import COUNTS, LINE, MARK, WAITING, Net, set_fields
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.scenario.maps import Map, draw_map
from osasim.schema import Floats, Integers
from osasim.streams import Role, stream_keys, uniform
from osasim.ticks import NEVER, ticks

_CHANGING = (
    *("clock", "timers", "stations", "senders", "packets", "sources", "links", "channels"),
    *("senders_in", "sent_in", "counts", "marks"),
)
_LOG_LINES, _LINE_PLACES = 4096, 32
_LONG_RUN = 10**5  # packets; a longer replication gets its policies' steps joined, which takes time to compile


class World:
    """`marks` are the ticks at which running totals are noted. `rows` says whether delays are kept by user and channel.

    The `saturated` users always have a packet, and the `absent` never do.
    """

    def __init__(
        self,
        scenario: Scenario,
        listed: ListedPolicy,
        own_code: bool,
        marks: Collection[int] = (),
        rows: bool = False,
        saturated: Collection[int] = (),
        absent: Collection[int] = (),
    ) -> None:
        self.scenario, self.own_code, self.net = scenario, own_code, Net()
        net, self._laws, first_mac = self.net, list[Floats](), STUCK + 1
        lay_out_clock(net, scenario)
        lay_out_users(net, scenario, self._add_law, saturated)
        lay_out_rules(net, scenario, listed)
        net.sources["tick"][list(absent), 0] = NEVER
        net.stations["watched"] = ~net.stations["saturated"]
        net.stations["watched"][list(listed.unstable)] = False
        self._macs = [mac_class(group.mac) for group in scenario.groups]
        net.groups["mac"] = first_mac + np.arange(len(self._macs))
        self._feeds = Feeds(net, scenario, self._add_law, first_mac + len(self._macs))
        net.laws = np.concatenate([np.zeros(0), *self._laws])
        stages = self._seat_policies(listed, first_mac + len(self._macs) + len(self._feeds.fed))
        net.stages = np.zeros((stages, 3), np.int64)
        self._lay_out_notes(marks, rows)
        steady = not any(group.policy.power for group in listed.groups)
        self.medium = Propagating(net, scenario, steady) if scenario.propagation else Conflicts(net, scenario)
        changing: tuple[str, ...] = _CHANGING
        if not scenario.map_varies:
            self._lay_out_map(scenario.first_map)
            changing += ("nodes", "carriers", *self.medium.changing)
        self._pristine = [(array := getattr(net, name).view(np.uint8), array.copy()) for name in changing]
        self._run = loop.run_in_python if numba.config.DISABLE_JIT else loop.run.entry_point(numba.int64, numba.int64)
        self._handle: Any = net if numba.config.DISABLE_JIT else net.address

    def _lay_out_map(self, area: Map) -> None:
        self.medium.lay_out(area)
        if self.scenario.receivers:
            nodes.lay_out(self.net, self.scenario, area)
        self.there = area.there
        dismiss(self.net, ~(self.net.powers.any(axis=1) if self.scenario.propagation else area.there))

    def _add_law(self, law: Shape) -> int:
        self._laws.append(np.array(law.numbers(), float))
        return sum(map(len, self._laws[:-1]))

    def _seat_policies(self, listed: ListedPolicy, stage: int) -> int:
        scenario, stations, self._choosers = self.scenario, self.net.stations, []
        lone = (1,) * (rough_events(scenario) > _LONG_RUN)
        for group in listed.groups:
            policy = group.policy
            has_choice = scenario.band.size > 1 or policy.is_open or policy.may_be_silent or policy.power
            if policy.collision_cap is not None or not has_choice:
                continue  # There is nothing to ask.
            for chooser in choosers(self.net, scenario, group, own_code=self.own_code, lone=lone):
                self._choosers.append(chooser)
                for name, value in {
                    "policy": stage,
                    "veto": stage + 2 if policy.send else -1,
                    "oracle": policy.oracle,
                }.items():
                    stations[name][chooser.users] = value
                stage += STAGES
        return stage

    def _lay_out_notes(self, marks: Collection[int], by_user: bool) -> None:
        net, groups, users = self.net, len(self.scenario.groups), self.scenario.users.count
        rows = groups + (users + self.scenario.band.size) * by_user
        set_fields(net.clock, user_rows=groups * by_user, channel_rows=groups + users)
        net.delays, net.delay_bins = np.zeros((rows, notes.DELAY_BINS), np.int64), np.zeros((rows, 2), np.int64)
        net.marks = np.zeros(len(marks) + 1, MARK)
        net.marks["tick"] = [*marks, NEVER]
        picks = self.scenario.sensing.per_slot
        net.log = np.zeros(_LOG_LINES + loop.SPARE_LINES * picks, LINE)
        net.lines = np.zeros((users, max(_LINE_PLACES, 1 << picks.bit_length())), WAITING)

    def start(self, replication: int, log: list[Event] | None = None) -> None:
        net, scenario = self.net, self.scenario
        for array, pristine in self._pristine:
            array[...] = pristine
        if scenario.map_varies:
            self._lay_out_map(draw_map(scenario, replication))
        self.clear_delays()
        self.replication, self.log = replication, log
        net.clock["logging"] = log is not None
        self._draw_keys(replication)
        first, due = net.clock[0], net.timers["due"][len(net.timers) // 2 :]
        due[first["first_mark"]] = net.marks["tick"][0]
        rotating = (net.stations["rule"] >= 0) & (net.stations["leaves"] > 0)
        looks = np.where(rotating, net.stations["joins"] + net.stations["look_delay"], NEVER)
        due[first["first_look"] : first["first_station"]] = looks
        feeds = self._feeds.start(replication, due[first["first_primary"] : first["first_deadline"]], self.own_code)
        macs = [
            Program([mac_step(net, scenario, group, plain)], own_code=self.own_code or not group.mac.is_own, brief=True)
            for group, plain in zip(scenario.groups, self._macs, strict=True)
        ]
        policies = [chooser.start(replication) for chooser in self._choosers]
        self.programs = [each for each in (*macs, *feeds, *policies) if isinstance(each, Program)]
        self._plays: list[Any] = [None, self._widen_lines, self.empty_log, self._refuse_to_spin]
        self._plays += [each.stages[0] if isinstance(each, Program) else each for each in (*macs, *feeds)]
        self._plays += [play for program in policies for play in [*program.stages, None][:STAGES]]
        net.stages[:] = [getattr(play, "native", (0, 0, 0)) for play in self._plays]
        self.intervene(loop.START, 0)
        if scenario.senses_by_power:
            self.apply(incumbents.start)
        if log is not None:
            states = ("idle", "busy")
            log += [
                Event(0, "channel", states[busy], place) for place, busy in enumerate(net.channels["busy"].tolist())
            ]

    def _draw_keys(self, replication: int) -> None:
        seed, users, stations = self.scenario.seed, self.scenario.users.count, self.net.stations
        for name, role in (
            ("chance_key", Role.BACKOFF),
            ("detector_key", Role.DETECTOR),
            ("rank_key", Role.CONTENTION),
            ("fading_key", Role.FADING),
            ("meeting_key", Role.RENDEZVOUS),
        ):
            stations[name] = stream_keys(seed, role, range(users), [replication])[:, 0]
        self.net.incumbents["key"] = stream_keys(seed, Role.INCUMBENT, range(len(self.net.incumbents)), [replication])[
            :, 0
        ]
        traffic = stream_keys(seed, Role.TRAFFIC, range(2 * users), [replication]).reshape(users, 2)
        stations["arrival_key"], stations["size_key"] = traffic.T
        for group in (group for group in self.scenario.groups if group.traffic.arrivals == "periodic"):
            own, given = stations[group.users.start : group.users.stop], group.traffic.phase
            with np.errstate(over="ignore"):
                drawn = uniform(own["arrival_key"], 0) * own["gap"]
            phase = drawn.astype(np.int64) if given is None else list(map(ticks, np.ravel(given)))
            own["phase"] = own["joins"] + phase

    def apply(self, function: Callable[..., None], *arguments: Any) -> None:
        """Call a function of the `Net` between two events."""
        if numba.config.DISABLE_JIT:
            with np.errstate(over="ignore"):
                function(self.net, *arguments)
        else:
            loop.at_address(function)(self.net.address, arguments)

    def intervene(self, order: int, number: int, size: float = 0.0) -> None:
        self.apply(loop.intervene, order, int(number), size)

    def play(self, last_event: int) -> bool:
        """Handle events up to that one, counted from the start. Says whether a pause came first."""
        while True:
            try:
                stage = self._run(self._handle, last_event)
            except InputError:
                raise
            except Exception as error:
                raise StoppedError(str(error) or "compiled code could not go on") from None
            if stage in (NOTHING, PAUSE):
                return stage == PAUSE
            row = int(self.net.clock["row"][0])
            self._plays[stage](row, row + 1)

    def run_until(self, tick: int, progress: Callable[[int], None], stride: int) -> None:
        """`progress` is told the time after every `stride` events."""
        self.intervene(loop.SET_PAUSE, tick)
        with np.errstate(over="ignore"):
            while not self.play(self.events + stride):
                progress(self.now)
        self.empty_log()

    @property
    def in_python(self) -> bool:
        """Whether some of its stages are."""
        return any(program.in_python for program in self.programs)

    @property
    def now(self) -> int:
        return int(self.net.clock["now"][0])

    @property
    def events(self) -> int:
        return int(self.net.clock["events"][0])

    def counts(self) -> Floats:
        """[user and then channel, field of `COUNTS`]"""
        return np.asarray(self.net.counts).view((np.float64, len(COUNTS.names or ()))).copy()

    def delays(self, rows: Collection[int]) -> tuple[Integers, Integers]:
        """The distinct delays in those rows, rising, and how many packets had each."""
        used = self.net.delay_bins[list(rows)]
        first, last = used[:, 0].min(), used[:, 1].max()
        counts = sum(self.net.delays[row, first : last + 1] for row in rows)
        bins = np.flatnonzero(counts != 0)
        return notes.delays_in(first + bins), counts[bins]  # type: ignore[index]

    def clear_delays(self) -> None:
        for row, (first, last) in enumerate(self.net.delay_bins.tolist()):
            self.net.delays[row, first : last + 1] = 0
        self.net.delay_bins[:] = notes.DELAY_BINS, 0

    def stop_logging(self) -> None:
        self.net.clock["logging"], self.log = False, None

    def empty_log(self, *rows: int) -> None:
        if self.log is not None:
            lines = notes.events(self.net.log[: self.net.clock["logged"][0]])
            for line in lines:
                if line.process == "channel" and not line.tick:  # It was noted as idle before its model had spoken.
                    self.log[line.channel] = line  # type: ignore[index]
                else:
                    self.log.append(line)
            self.net.clock["logged"] = 0

    def _widen_lines(self, *rows: int) -> None:
        self.net.lines = np.tile(np.asarray(self.net.lines), 2)  # Each ring reads on into its copy.

    def _refuse_to_spin(self, user: int, _: int) -> None:
        mac = self.scenario.groups[self.net.stations["group"][user]].mac
        raise InputError(f"{mac.title} acts again and again on tick {self.now}, and lets no time pass")
