"""One slot on idle and busy channels: their rates, and what a lone radio senses and sends."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from osasim.channels.chain_sampler import SparseChains, catch_up
from osasim.channels.group import WORD, Words
from osasim.compiling import inline
from osasim.compiling.steps import ROW, Call, call
from osasim.elementary import fraction, piece
from osasim.policies.beliefs import belief_updates
from osasim.policies.radio import Radio
from osasim.scenario import Scenario
from osasim.schema import Floats, Integers
from osasim.sensing.outcome import ACKED, IDLE, SEEN_BUSY, SEEN_IDLE, SENSED_IDLE, SENT, detect
from osasim.slotted.access import access
from osasim.slotted.ledger import Ledger, looks_of
from osasim.slotted.world import Needs, World, place_rates
from osasim.streams import Role, Streams, entity_keys, random_bits, uniform


class _Detector(NamedTuple):
    chances: Floats  # a column for each channel, or one if all are alike
    keys: Any  # [lane]
    addresses: Integers  # [channel]
    channels: int  # of the whole band
    places: Integers  # [lane] scratch


def make_spectrum(scenario: Scenario, streams: Streams, words: Words, ledger: Ledger, needs: Needs) -> World:
    problem, band, model = scenario.problem, scenario.band, scenario.problem.model
    replications: Any = streams.replications
    rate = np.ones((len(replications), band.size)) if needs.rates or band.stepped else None
    begin = [call(_unpack, words, rate, ROW)] * (rate is not None and len(band.stepped) < len(band.numbers))
    ends = []
    for group, numbers in band.stepped:
        draw = band.draw(scenario.seed, replications, numbers, scenario.slots)
        moving = group.start_moving(draw, ledger.block_start)
        if moving.keys is not None:
            streams.keep(moving.keys, Role.CHANNEL, draw.channels)
        rate = moving.rate if len(numbers) == band.size else rate
        begin += [moving.step] + [call(place_rates, moving.rate, rate, numbers.start)] * (rate is not moving.rate)
        ends += [call(_count_senders, moving.sent, numbers.start, ledger, ROW)] * bool(
            draw.plain and draw.plain.reads("band", "sent")
        )

    if band.stepped:
        sense = [call(_look_at_rates, rate, ledger, ROW)]
    else:
        sense = [call(_look, words, ledger, ROW)] + [call(_note_rates, ledger, ROW)] * needs.rewards
    if needs.sparse:
        channel_keys = entity_keys(scenario.seed, Role.CHANNEL, band.addresses)
        chains = SparseChains.of(model.p01, model.p11, model.start, channel_keys, streams.replications, scenario.slots)  # type: ignore[attr-defined]
        sense.insert(0, call(_draw_looked_at, chains, words, ledger, ROW))
    sensor = problem.sensor
    if noisy := bool(sensor.false_alarm.any() or sensor.miss.any()) or scenario.sensing.collision_cap is not None:
        keys = streams.keys(Role.DETECTOR, range(problem.users)).ravel()
        chances = np.array(sensor[:4])
        distinct = chances if np.ptp(chances, axis=1).any() else chances[:, :1].copy()
        capped = scenario.sensing.collision_cap is not None
        detector = _Detector(distinct, keys, np.asarray(band.addresses), band.whole_size, np.zeros(len(keys), np.int64))
        sense.append(call(_detect, detector, capped, ledger, ROW))
    sense += [call(_keep_silent, ledger, ROW)] * needs.silence

    def reveal(radio: Radio) -> list[Call]:
        if not band.stepped:
            return [call(_reveal, words, radio, ROW)]
        return [call(_reveal_rates, rate, radio.quality.copy(), radio)]

    missed = model.rates.missed if band.stepped else np.ones(band.size)  # type: ignore[attr-defined]
    certain = not (noisy or needs.silence or problem.uses_one or problem.users > 1)
    resolve = access(scenario, streams, missed, ledger, needs) + ends
    return World(begin, sense, resolve, reveal, partial(belief_updates, certain=certain, arms=needs.arms), rate, missed)


@inline
def is_idle(words: Words, row: int, channel: Any, replication: int) -> int:
    # There may be a single word, which is rewritten as the slots go by.
    return np.int64(words[min(row // WORD, len(words) - 1), channel, replication] >> np.uint64(row % WORD)) & 1  # type: ignore[return-value]


@inline
def _unpack(words: Words, rate: Floats, row: int) -> None:
    for replication in range(len(rate)):
        for channel in range(rate.shape[1]):
            rate[replication, channel] = is_idle(words, row, channel, replication)


@inline
def _reveal(words: Words, radio: Radio, row: int) -> None:
    replications = radio.model.replications
    for channel in range(len(radio.belief)):
        for member in range(len(radio.model.members)):
            belief = radio.belief[channel, member * replications :]
            for replication in range(replications):
                belief[replication] = np.int32(is_idle(words, row, channel, replication))


@inline
def _reveal_rates(rate: Floats, quality: Floats, radio: Radio) -> None:
    model = radio.model
    for channel in range(len(radio.belief)):
        for member in range(len(model.members)):
            for replication in range(model.replications):
                lane, true = member * model.replications + replication, rate[replication, channel]
                radio.belief[channel, lane] = true > 0
                radio.quality[channel, lane] = quality[channel, lane] * true / model.mean_rate[channel]


@inline
def _draw_looked_at(chains: SparseChains, words: Words, ledger: Ledger, row: int) -> None:
    for pick in range(len(ledger.rate)):
        for user in range(len(ledger.users)):
            channels = looks_of(ledger, row, pick, user)[0]
            for replication in range(ledger.replications):
                catch_up(chains, words[0], channels[replication], replication, ledger.block_start[0] + row)


@inline
def _look(words: Words, ledger: Ledger, row: int) -> None:
    """The outcomes that a lone, perfect radio would have. The later steps only take away from them."""
    for pick in range(len(ledger.rate)):
        for user in range(len(ledger.users)):
            channels, outcomes = looks_of(ledger, row, pick, user)
            for replication in range(ledger.replications):
                idle = is_idle(words, row, channels[replication], replication)
                outcomes[replication] = SEEN_BUSY + idle * (SEEN_IDLE - SEEN_BUSY)


@inline
def _note_rates(ledger: Ledger, row: int) -> None:
    for pick in range(len(ledger.rate)):
        for lane in range(len(ledger.present)):
            ledger.rate[pick, lane] = ledger.outcome[row, pick, lane] & IDLE


@inline
def _look_at_rates(rate: Floats, ledger: Ledger, row: int) -> None:
    for pick in range(len(ledger.rate)):
        for user in range(len(ledger.users)):
            channels, outcomes = looks_of(ledger, row, pick, user)
            rates = piece(ledger.rate[pick], user, ledger.replications)
            for replication in range(ledger.replications):
                rates[replication] = found = rate[replication, channels[replication]]
                outcomes[replication] = SEEN_BUSY + (found > 0) * (SEEN_IDLE - SEEN_BUSY)


@inline
def _detect(detector: _Detector, capped: bool, ledger: Ledger, row: int) -> None:
    chances, keys, addresses, channels, places = detector
    first, common = (
        (ledger.block_start[0] + row) * channels,
        (chances[0, 0], chances[1, 0], chances[2, 0], chances[3, 0]),
    )
    for pick in range(ledger.chosen.shape[1]):
        chosen, outcome = ledger.chosen[row, pick], ledger.outcome[row, pick]
        for lane in range(len(chosen)):
            places[lane] = first + addresses[chosen[lane]]
        if chances.shape[1] == 1 and not capped:  # Then the loop has a vector's speed.
            for lane in range(len(chosen)):
                outcome[lane] = _detected(common, keys[lane], places[lane], outcome[lane], False)
            continue
        for lane in range(len(chosen)):
            own = chances[:, min(chosen[lane], chances.shape[1] - 1)]
            outcome[lane] = _detected((own[0], own[1], own[2], own[3]), keys[lane], places[lane], outcome[lane], capped)


@inline
def _detected(chances: Any, key: Any, place: int, outcome: Any, capped: bool) -> Any:
    """Addressed by slot and channel, so that policies which look at the same place see the same error."""
    idle, second = outcome & IDLE, uniform(key, 2 * place + 1) if capped else 0.0
    seen_idle, sent = detect(chances, idle, fraction(random_bits(key, 2 * place)), second)
    return SEEN_BUSY | idle | seen_idle * SENSED_IDLE | sent * (SENT | idle * ACKED)


@inline
def _keep_silent(ledger: Ledger, row: int) -> None:
    for pick in range(len(ledger.contending)):
        for lane in range(len(ledger.present)):
            ledger.outcome[row, pick, lane] *= ledger.contending[pick, lane]


@inline
def _count_senders(sent: Integers, first_channel: int, ledger: Ledger, row: int) -> None:
    """`sent` is [replication, channel of one group]."""
    for replication in range(len(sent)):
        for channel in range(sent.shape[1]):
            sent[replication, channel] = 0
        for pick in range(len(ledger.rate)):
            for lane in range(replication, len(ledger.present), ledger.replications):
                own = np.int64(ledger.chosen[row, pick, lane]) - first_channel
                if 0 <= own < sent.shape[1]:
                    sent[replication, np.uint64(own)] += ledger.outcome[row, pick, lane] & SENT != 0
