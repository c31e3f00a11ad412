"""A whole scenario: its keys, and the checks that span its tables."""

import re
import reprlib
from collections.abc import Iterator, Mapping
from functools import cached_property, reduce
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from osasim.channels.band import MODELS, Band
from osasim.channels.group import ChannelGroup
from osasim.channels.jammers import JAMMERS
from osasim.channels.own import OwnChannels
from osasim.compiling.own_code import OwnFunction
from osasim.errors import InputError, suggestion
from osasim.plugins.classes import PlainClass
from osasim.plugins.entry import in_json, is_in_a_file
from osasim.problem import Problem
from osasim.scenario import sweep
from osasim.scenario.entries import PolicyEntry, distinct_labels
from osasim.scenario.hardware import Hardware
from osasim.scenario.mac import Mac
from osasim.scenario.network import NetworkKeys
from osasim.scenario.objectives import MetricEntry, RewardEntry
from osasim.scenario.overrides import with_overrides
from osasim.scenario.propagation import Propagation
from osasim.scenario.sparse import compacted, expanded
from osasim.scenario.study import MAX_REPLICATIONS, FigureTable, Precision
from osasim.scenario.traffic import Traffic
from osasim.scenario.users import Users, UsersOrGroups
from osasim.schema import Count, Index, Probability, explain, shared
from osasim.sensing.table import Sensing

MAX_SLOTS = 10**10
DEFAULT_SLOTS, DEFAULT_REPLICATIONS = 1000, 100
_TAKEN_NAMES = {
    "policy",
    "point",
    "replication",
    "throughput",
    "reward",
    "regret",
    "gap",
    "age",
    "switches",
    "fairness",
}


_sensor = shared(Sensing.sensor)


def _with_model(group: Any) -> Any:
    if not isinstance(group, dict):
        raise InputError("must be a table, such as [channels] with count, p01 and p11")
    if not isinstance(model := group.get("model", "markov"), str | int | float) or is_in_a_file(model):
        return group
    if (model := str(model).lower()) not in MODELS | JAMMERS:
        hint = "name the class too, as file.py:Name" if model.endswith(".py") else suggestion(model, MODELS | JAMMERS)
        raise InputError(f"unknown model {group['model']!r}; {hint}")
    return (expanded(group) if model in MODELS else group) | {"model": model}


def _model_tag(group: Any) -> str:
    model = group["model"] if isinstance(group, dict) else group.model
    return f"<{model if isinstance(model, str) and model in MODELS else 'own'}>"


def _tables_with(key: str) -> list[str]:
    tables: dict[str, Any] = {
        "channels": MODELS["markov"],
        "sensing": Sensing,
        "users": Users,
        "traffic": Traffic,
        "mac": Mac,
        "radio": Hardware,
        "propagation": Propagation,
    }
    return [name for name, table in tables.items() if key in table.model_fields]


if TYPE_CHECKING:
    AnyGroup = ChannelGroup
else:
    AnyGroup = Annotated[
        reduce(or_, (Annotated[model, Tag(f"<{name}>")] for name, model in (MODELS | {"own": OwnChannels}).items())),
        Discriminator(_model_tag),
        BeforeValidator(_with_model),
    ]


class Point(NamedTuple):
    """One point of a sweep."""

    setting: dict[str, Any]
    scenario: "Scenario"


class Scenario(NetworkKeys):
    """The keys are those of a scenario file: `Scenario(slots=100, channels={"count": 3, ...})`."""

    name: str = "scenario"
    """The name shown in reports. A scenario that is read from a file takes the name of that file."""
    description: str = ""
    """A sentence shown in reports."""
    channels: Annotated[list[AnyGroup], Field(min_length=1)]
    """The band: one `[channels]` table, or several `[[channels]]` groups."""
    given_slots: Annotated[Count, Field(le=MAX_SLOTS)] | None = Field(None, alias="slots")
    """Slots in each replication. The default is a trace's length, what a network's queues need, or else 1000."""
    given_replications: Annotated[Count, Field(le=MAX_REPLICATIONS)] | None = Field(None, alias="replications")
    """Independent runs: by default 100, or the number of histories in a trace. A single run has no interval."""
    seed: Annotated[Index, Field(lt=2**64)] = 0
    """Fixes every random number."""
    discount: Probability = 1.0
    """The weight of slot t in the metric `reward` is `discount` to the power t."""
    policies: Annotated[list[PolicyEntry], Field(min_length=1, validate_default=True)] = ["myopic", "random"]  # type: ignore[list-item]
    """The policies to compare, each a name or a table."""
    ties: Literal["first", "random"] | None = None
    """Equal scores go to the lowest channel number ("first") or to a random one ("random"). The default is "first" for
    one user with a known model, and "random" for learners and several users.
    """
    metrics: list[MetricEntry] = []
    """Metrics to report beside those that the scenario calls for."""
    reward: RewardEntry | None = None
    """What a slot earns: by default its throughput, or else "age", or your own function as "file.py:name"."""
    regret_against: PolicyEntry | None = None
    """The benchmark of regret: any policy. With a learner the default is "best-fixed", or "best-mean" if channels
    change.
    """
    sensing: Sensing = Sensing()
    """How channels are sensed and accessed."""
    users: UsersOrGroups = Users()
    """The secondary users: one `[users]` table or, in a network, several `[[users]]` groups."""
    gap_to: Literal["optimum", "bound"] | None = None
    """Also report how far each policy's reward lies below the exact optimum, or the relaxation's bound."""
    sweep: dict[str, Any] = {}
    """For each dotted key, a list of values or {from, to, step or count, log}. `zip` lists keys that move together."""
    precision: Precision | None = None
    """Add replications until the confidence intervals are narrow enough."""
    figure: list[FigureTable] = []
    """The figures to draw, each a `[[figure]]` table. The default is those that suit the results."""

    _folder: Path

    def __init__(self, **tables: Any) -> None:
        self.__setstate__(self.from_tables(tables).__getstate__())

    # Pydantic would otherwise validate through the `__init__` above, which is only for users.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @classmethod
    def from_tables(
        cls,
        tables: Mapping[str, Any],
        overrides: Mapping[str, Any] | None = None,
        folder: Path = Path(),
        origin: str = "",
        valid: Mapping[str, Any] | None = None,
    ) -> Self:
        """Validate a file's tables. Paths are relative to `folder`, and messages begin with `origin`.

        `valid` has what some fields are known to become. The checks that span the tables run all the same.
        """
        try:
            tables = with_overrides(tables, overrides or {})
            if isinstance(swept := tables.get("sweep"), dict) and swept:
                tables["sweep"] = sweep.without(swept, set(overrides or ()))
                sweep.refuse_overwritten(tables, overrides or {})
                if sweep.axes(swept).keys() != sweep.axes(tables["sweep"]).keys():
                    tables["figure"] = []  # They were laid out for the whole sweep.
                # A swept key need not be given twice: the scenario itself is the first point.
                tables = with_overrides(tables, next(sweep.settings(tables["sweep"])))
            scenario = cls.model_validate(tables, context={"folder": folder, "valid": valid})
            scenario._folder = folder.absolute()
            return scenario
        except (ValidationError, InputError) as error:
            message = explain(error) if isinstance(error, ValidationError) else str(error)
            if (stray := re.search(r": unknown key '(\w+)'", message)) and stray[1] in {
                "slots",
                "replications",
                *cls.model_fields,
            }:
                message = f"{message[: stray.end()]}; it belongs above the first [table]"
            elif (stray := re.match(r"unknown key '(\w+)'", message)) and (homes := _tables_with(stray[1])):
                message = f"{stray[0]}; did you mean {' or '.join(f'{home}.{stray[1]}' for home in homes)}?"
            if not isinstance(groups := tables.get("channels"), list) or len(groups) == 1:
                message = message.replace("channels[0]", "channels", 1)
            raise InputError(f"{origin}: {message}" if origin else message) from None

    def tables(self) -> dict[str, Any]:
        """The keys that were given, in the form that `from_tables` takes."""
        return self.model_dump(by_alias=True, exclude_unset=True)

    def as_json(self, **options: Any) -> dict[str, Any]:
        """A parameter from Python that JSON lacks is given by its name and digest."""
        tables = self.model_dump(mode="json", by_alias=True, fallback=in_json, **options)
        # The parameters of a user's class are its own affair.
        groups = zip(self.channels, tables["channels"], strict=True)
        return tables | {
            "channels": [each if isinstance(own, OwnChannels) else compacted(each) for own, each in groups]
        }

    def check_code(self) -> None:
        """Refuse parameters that users' files do not take. This runs the files."""
        for entry in filter(None, [*self.policies, self.regret_against, *self.group_policies]):
            entry.check()
        if self.propagation and self.propagation.path_loss:
            self.propagation.path_loss.function()
        self.band.plain_classes, self.own_metrics, self.problem.reward_range and self.reward_function  # noqa: B018

    def replace(self, overrides: Mapping[str, Any]) -> Self:
        """A copy with some dotted keys changed."""
        return self.from_tables(self.tables(), overrides, self._folder, self.name)

    def points(self) -> Iterator[Point]:
        """The scenario at each point of its sweep, or itself if it has none."""
        return (Point(setting, self.at(setting)) for setting in sweep.settings(self.sweep))

    def at(self, setting: dict[str, Any]) -> Self:
        """At one point of its sweep. Only the tables that are swept are validated again."""
        if not self.sweep:
            return self
        tables, valid = self._unswept
        return self.from_tables(tables, setting, self._folder, f"{self.name}: at sweep point {setting}", valid)

    @cached_property
    def _unswept(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its tables without the sweep, and the fields that no axis touches."""
        swept = {key.partition(".")[0] for key in self.sweep if key != "zip"} | {"sweep", "figure"}
        swept |= {"users"} if "topology" in swept else set()  # A placement may set their number.
        fields = type(self).model_fields
        valid = {name: getattr(self, name) for name, field in fields.items() if (field.alias or name) not in swept}
        return {**self.tables(), "sweep": {}, "figure": []}, valid

    def require_replications(self, numbers: list[int]) -> None:
        """Any whole numbers will do, unless a trace has only so many histories."""
        histories = self.band.recorded_replications or 2**40
        if not numbers or not all(isinstance(number, int) and 0 <= number < histories for number in numbers):
            most = f"to {histories - 1}" if self.band.recorded_replications else "up"
            raise InputError(f"replications = {reprlib.repr(numbers)}: must be whole numbers from 0 {most}")

    def fresh(self, **changes: Any) -> Self:
        """A copy that looks again at the files and the code that it names. The changes are not validated."""
        state = self.__getstate__()
        (copy := object.__new__(type(self))).__setstate__(state | {"__dict__": state["__dict__"] | changes})
        return copy

    def __getstate__(self) -> dict[Any, Any]:
        """Without the cached properties, which another process works out again."""
        fields = {name: self.__dict__[name] for name in type(self).model_fields}
        return super().__getstate__() | {"__dict__": fields}

    @field_validator("channels", "policies", "metrics", "figure", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        return given if isinstance(given, list | tuple) else [given]

    @field_validator("*", mode="wrap")
    @classmethod
    def _unless_valid(cls, given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        valid = (info.context or {}).get("valid") or {}
        return valid[info.field_name] if info.field_name in valid else validate(given)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sensing.per_slot > self.problem.channels:
            raise InputError(
                f"sensing.per_slot = {self.sensing.per_slot}: must be at most the {self.band.size} channels"
            )
        if (recorded := self.band.recorded_slots) and self.slots > recorded:
            raise InputError(f"slots = {self.slots}: the trace has only {recorded}, and is never looped")
        if (histories := self.band.recorded_replications) and max(
            self.replications, self.precision.max_replications if self.precision else 0
        ) > histories:
            key = "precision.max_replications" if self.precision else "replications"
            raise InputError(f"the trace has only {histories} histories, and none is played twice; lower {key} to that")
        if self.sensing.detector and self.sensing.detector.snr_db is None and not self.senses_by_power:
            raise InputError(
                "sensing.detector.snr_db is missing; only [[incumbents]] that transmit can stand in for it"
            )
        if self.band.observed:
            self._refuse_radio_features()
        for entry in self.policies:
            if entry.users and len(entry.users) != self.users.count:
                raise InputError(
                    f"policies: {entry.title!r} lists {len(entry.users)} users, but users.count is {self.users.count}"
                )
        for figure in self.figure:
            figure.check_against(list(sweep.axes(self.sweep)))
        distinct_labels(self.policies)
        titles = [entry.title for entry in self.metrics if entry.is_own]
        for title in filter(lambda title: titles.count(title) > 1 or title in _TAKEN_NAMES, titles):
            raise InputError(f"metrics: the name {title!r} is taken; give that metric a label")
        self.users.qualities(self.band.size)
        return self

    def _refuse_radio_features(self) -> None:
        for table in ("sensing", "users"):
            for key in getattr(self, table).model_dump(exclude_defaults=True, exclude={"per_slot", "switching_cost"}):
                raise InputError(
                    f'{table}.{key} has no meaning for channels of model "{self.channels[0].model}", '
                    "whose states one controller sees and moves; it needs idle and busy channels"
                )

    @cached_property
    def slots(self) -> int:
        """Where a network chooses its length, this is the least that it may choose."""
        least = max(DEFAULT_SLOTS, 2 * (self.warmup or 0)) if self.chooses_length else DEFAULT_SLOTS
        return self.given_slots or self.band.recorded_slots or least

    @property
    def folder(self) -> Path:
        """What the files that it names are relative to."""
        return self._folder

    @cached_property
    def replications(self) -> int:
        return self.given_replications or self.band.recorded_replications or DEFAULT_REPLICATIONS

    @property
    def labels(self) -> list[str]:
        return distinct_labels(self.policies)

    @cached_property
    def band(self) -> Band:
        return Band(self.channels, self.slot_time, {"users": self.users.count, "per_slot": self.sensing.per_slot})

    @property
    def metric_names(self) -> list[str]:
        """Of the built-in metrics that it names."""
        return [entry.name for entry in self.metrics if not entry.is_own]

    @cached_property
    def own_metrics(self) -> dict[str, PlainClass]:
        return {entry.title: entry.plain_class() for entry in self.metrics if entry.is_own}

    @cached_property
    def reward_function(self) -> tuple[OwnFunction, tuple[int, ...], dict[str, Any]]:
        assert self.reward
        return self.reward.function()

    @cached_property
    def problem(self) -> Problem:
        band, sensing, users = self.band, self.sensing, self.users
        age_weights = self.reward.age_weights(band.size) if self.reward else None
        differences = {
            f"{users.count} users share the band": users.count > 1,
            "users join and leave": users.come_and_go,
            "users have their own channel qualities": users.quality is not None,
            "the reward is not the throughput": self.reward is not None,
        }
        return Problem(
            band.model(sensing.airtime(self.slot_time)),
            _sensor(sensing, band.size),
            self.slots,
            sensing.per_slot,
            self.discount,
            feedback=sensing.feedback,
            use=sensing.use,
            switching_cost=sensing.switching_cost,
            **self.users.told(band, self.slots, self.has_database),
            age_weights=age_weights,
            most_power_dbm=max(float(np.max(each.radio.tx_power_dbm)) for each in self.groups)
            if self.propagation
            else None,
            reward_range=self.reward.range if self.reward and age_weights is None else None,
            mismatches=(
                *band.mismatches,
                *self.network_mismatches,
                *(reason for reason, holds in differences.items() if holds),
            ),
        )
