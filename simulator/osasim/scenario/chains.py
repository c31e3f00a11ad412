"""Points of a sweep that differ only in their Markov chains.

No check tells one probability from another strictly between 0 and 1. So of the points that agree in all else only the
first is validated, and the rest need no scenario of their own: their chains travel as arrays.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from osasim.channels.group import Chain
from osasim.channels.markov import MarkovChannels
from osasim.scenario.overrides import with_overrides
from osasim.scenario.scenario import Scenario

Setting = dict[str, Any]

_GROUP = r"channels(\.\d+)?"


def chain_keys(swept: Iterable[str]) -> list[str]:
    """None where whole groups are swept, which may overwrite them."""
    if any(re.fullmatch(_GROUP, key) for key in swept):
        return []
    return [key for key in swept if re.fullmatch(rf"{_GROUP}\.(p01|p11|start)(\.\d+)?", key)]


def likeness(setting: Setting, keys: list[str]) -> Hashable:
    """What such points agree on, given the `chain_keys`. Each value of an axis is one object at all its points."""
    return tuple([_kind_of(value) if key in keys else id(value) for key, value in setting.items()])


def _kind_of(probability: Any) -> Hashable:
    if isinstance(probability, float) and 0 < probability < 1:
        return None
    if isinstance(probability, list):
        return tuple(map(_kind_of, probability))
    return probability if type(probability) in (int, float) else object()


def has_plain_chains(scenario: Scenario) -> bool:
    """Whether the chains reach nothing but the occupancy, the beliefs and the policies."""
    plain = all(type(group) is MarkovChannels and not group.changes for group in scenario.channels)
    return plain and not (scenario.needs_network or scenario.reward or any(each.is_own for each in scenario.metrics))


def with_chains(scenario: Scenario, setting: Setting) -> Scenario:
    groups = zip(scenario.channels, _chain_tables(scenario, setting), strict=True)
    return scenario.fresh(channels=[group.model_copy(update=table) for group, table in groups])


def chains_at(scenario: Scenario, settings: Sequence[Setting]) -> Chain:
    """[channel, point]"""
    columns = {key: np.array([setting[key] for setting in settings], float).T for key in settings[0]}
    tables = _chain_tables(scenario, {key: list(each) if each.ndim > 1 else each for key, each in columns.items()})
    groups: Any = zip(scenario.channels, tables, strict=True)
    return Chain(*np.concatenate([group.chains(len(settings), **table) for group, table in groups], axis=1))


def _chain_tables(scenario: Scenario, setting: Setting) -> list[dict[str, Any]]:
    tables = [{key: getattr(group, key) for key in Chain._fields} for group in scenario.channels]
    return with_overrides({"channels": tables}, setting)["channels"]
