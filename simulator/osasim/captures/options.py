"""How a file becomes idle and busy channels: the keys that `osasim fit` and a trace share."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, StrictStr, model_validator

from osasim.captures.capture import Scale
from osasim.captures.frequencies import PLANS, parse_hertz
from osasim.captures.readers import Layout
from osasim.errors import InputError, suggestion
from osasim.schema import Count, Index, Number, Positive, Table

Hertz = Annotated[float, BeforeValidator(parse_hertz)]
Level = Annotated[Number, Field(ge=-1e6, le=1e6)]


class Reading(Table):
    idle_value: Level | None = None
    """What a 0/1 table holds for idle."""
    threshold_db: Level | None = None
    """Power below this is idle."""
    unknown_value: Level | None = None
    """What a table holds for a cell that was not measured, beside anything that is not a number."""
    frequencies: tuple[Hertz, Hertz] | None = None
    """Keep only this range."""
    width: Annotated[Hertz, Field(gt=0)] | None = None
    """Average the bins into channels this wide."""
    plan: str | None = None
    """Average the bins into the channels of a named plan."""
    columns: Annotated[list[Index | StrictStr], Field(min_length=1)] | None = None
    """The channels to keep: numbers from 0, not counting an index or time column, or names."""
    cut: Count = 1
    """Make this many channels of each, from consecutive pieces of it."""
    variable: StrictStr | None = None
    """The variable of a .mat file, or the column of a long table, that holds the levels."""
    sheet: StrictStr | None = None
    """The sheet of a workbook."""
    slot_time: Positive | None = None
    """The seconds of a SigMF recording that make one slot."""
    layout: Layout | None = None
    scale: Scale | None = None
    index_columns: Index | None = None
    """With `layout` and `scale`: overrides of what is otherwise recognised."""

    @model_validator(mode="after")
    def _check_reading(self) -> Self:
        if self.idle_value is not None and self.threshold_db is not None:
            raise InputError("give idle_value for a 0/1 table or threshold_db for power, not both")
        if self.idle_value is not None and (self.width or self.plan):
            raise InputError("width and plan average power, so they cannot go with idle_value")
        if self.width and self.plan:
            raise InputError("give width or plan, not both")
        if self.plan and self.plan.lower() not in PLANS:
            raise InputError(f"unknown plan {self.plan!r}; {suggestion(self.plan, PLANS)}")
        if self.frequencies and self.frequencies[0] >= self.frequencies[1]:
            raise InputError("frequencies must be the lower and then the higher")
        return self
