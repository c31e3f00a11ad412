"""What one user's radio can do: choose, tune, sense and send. A MAC puts these steps in order."""

from typing import Any

from osasim.log import Event, describe_failure
from osasim.network.chooser import Chooser
from osasim.network.clock import ACT, END, Steps, Wake
from osasim.network.counters import Counters
from osasim.network.link import Link, Links
from osasim.network.queues import Packet, Queue
from osasim.network.world import World
from osasim.scenario.listed import UserGroup
from osasim.sensing.outcome import ACKED, COLLIDED, SEEN_BUSY, SENSED_IDLE, SENT, ack_feedback, detect
from osasim.streams import Role
from osasim.ticks import NEVER

CLEAR = 1 << 8
"""Beside the flags of `osasim.sensing.outcome`: the access rule allows sending, and no handoff has followed."""


def found_busy(flags: int) -> int:
    """The flags of a look that the primary user's return has overtaken."""
    return flags & ~(CLEAR | SENSED_IDLE)


class Station:
    def __init__(self, world: World, group: UserGroup, user: int) -> None:
        self.world, self.settings, self.user, self.stay = world, world.settings, user, world.stays[user]
        self.env: Any = world.env
        self.counters = Counters()
        self.queue, self.links = Queue(world, user, self.counters), Links(world, user)
        self.chooser = Chooser(world, group, user)
        self.chances = world.uniforms(Role.BACKOFF, user)
        self._errors = world.uniforms(Role.DETECTOR, user)
        self._ranks = world.uniforms(Role.CONTENTION, user) if world.scenario.users.collision == "one-wins" else None
        self._tuned: list[int] = []

    def next_chance(self, earliest: int) -> int:
        """The first tick from `earliest` on at which a packet may be waiting."""
        return max(earliest, self.env.now if self.queue.ready(self.env.now) else self.queue.next_arrival)

    def choose(self, slot: int) -> list[int]:
        if self.chooser.oracle:
            links, now = map(self.links.__getitem__, range(len(self.world.primaries))), self.env.now
            usable = [link.primary.idle_at(now) or not (link.hears_primary or link.meets_primary) for link in links]
            self.chooser.radio.belief[:, 0] = usable
        return self.chooser.choose(slot)

    def tune(self, channels: list[int]) -> Steps[None]:
        """A radio starts out tuned to its first choice."""
        before, self._tuned = self._tuned, channels
        if before and (new := set(channels).difference(before)):
            self.counters.switches += len(new)
            if cost := self.world.scenario.sensing.switching_cost:
                self._earn(-cost * len(new), self.env.now)
            if duration := self.settings.switch:
                yield Wake(self.env, duration, ACT)
                self.counters.switching += duration
            for channel in sorted(new) if self.world.log is not None else ():
                self.note("switched", channel, duration)

    def sense(self, channels: list[int]) -> Steps[list[int]]:
        """Tune and listen. The flags tell of each channel at the end of the sensing time."""
        if channels != self._tuned:
            yield from self.tune(channels)
        if duration := self.settings.sense:
            yield Wake(self.env, duration, ACT)
            self.counters.listening += duration
        now = self.env.now
        return [self._look(self.links[channel], now) for channel in channels]

    def _look(self, link: Link, now: int) -> int:
        seen_idle = clear = idle = link.sounds_idle(now)
        if not link.perfect:
            seen_idle, clear = detect(link.chances, idle, next(self._errors), next(self._errors))
        if link.meets_primary and not (idle if link.hears_primary else link.primary.idle_at(now)):
            self.counters.looks_at_busy += 1
            self.counters.sends_on_busy += clear
        if self.world.log is not None:
            self.note("sensed idle" if seen_idle else "sensed busy", link.channel, self.settings.sense)
        return SEEN_BUSY | seen_idle * SENSED_IDLE | (CLEAR if clear and link.speed else 0)

    def wait_for_primary(self, link: Link) -> Steps[None]:
        start = self.env.now
        while not link.sounds_idle(now := self.env.now):
            yield Wake(self.env, link.primary.unchanged_until(now) - now, ACT)
        self.listened("waited", link, start)

    def listened(self, event: str, link: Link, since: int) -> None:
        self.counters.listening += self.env.now - since
        if self.world.log is not None:
            self.note(event, link.channel, self.env.now - since)

    def send(self, link: Link, flags: int, limit: int) -> Steps[int]:
        """Send the next packet, or as much of it as fits before `limit`, and wait for the ACK. Updates `flags`."""
        env, settings, counters, packet = self.env, self.settings, self.counters, self.queue.take()
        start = env.now
        whole = start + settings.header + (round(min(packet.unsent / link.speed, NEVER)) or 1)
        stop = end = whole if whole < limit else limit
        # A preemption is known in advance, so no event is ever scheduled for the end that it prevents.
        returns = link.primary_returns(start, end) if settings.hands_off else end
        if interrupted := returns < end:
            stop = min(end, returns + settings.vacate)
        hits_primary = link.meets_primary and link.primary.disturb(start, stop)

        rank = next(self._ranks) if self._ranks else 0.0
        link.start_sending(rank)
        yield Wake(env, stop - start, END)
        collided = link.stop_sending(rank)
        acked = not (interrupted or hits_primary or collided)
        counters.transmissions += 1
        counters.sending += stop - start
        counters.primary_collisions += hits_primary
        counters.user_collisions += collided
        counters.handoffs += interrupted
        if self.world.log is not None:
            result = "sent" if acked else "interrupted" if interrupted else describe_failure(hits_primary)
            self.note(result, link.channel, stop - start)

        if not interrupted and (wait := settings.ack if acked else settings.ack_timeout):
            yield Wake(env, wait, END)
            self.listened("acknowledged" if acked else "timed out", link, stop)
        for carrier in link.carriers:
            carrier.release()

        if acked or (interrupted and settings.resumes and not collided):
            self._credit(packet, link, start, returns)
        packet.failures += not (acked or interrupted)
        if acked and end == whole:
            self.queue.deliver(packet, env.now)
        elif packet.failures > settings.retries:
            self.queue.give_up(packet, env.now)
        else:
            self.queue.put_back(packet, env.now)
        flags = flags & ~(ACKED | COLLIDED) | SENT | acked * ACKED | collided * COLLIDED
        return found_busy(flags) if interrupted else flags

    def _credit(self, packet: Packet, link: Link, start: int, end: int) -> None:
        if (payload := end - start - self.settings.header) > 0:
            reward = payload / self.world.slot * link.rate
            packet.unsent -= payload * link.speed
            packet.reward += reward
            self._earn(reward, start)

    def _earn(self, reward: float, tick: int) -> None:
        self.counters.reward += reward
        self.counters.discounted_reward += reward * self.world.scenario.discount ** (tick // self.world.slot)

    def report(self, pick: int, flags: int, slot: int, passed_over: bool = False) -> None:
        """Tell the policy what came of a channel that it chose."""
        if self.settings.acks_only:
            untried = passed_over or flags & (CLEAR | SENT) == CLEAR
            flags = ack_feedback(flags, self.settings.collision_flag, untried)
        self.chooser.hear(pick, flags, slot)

    def note(self, event: str, channel: int, duration: int) -> None:
        self.world.log.append(Event(self.env.now, "radio", event, channel, self.user, duration))  # type: ignore[union-attr]
