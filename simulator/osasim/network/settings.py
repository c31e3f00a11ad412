"""What all the radios of a scenario have in common, with times in ticks."""

from dataclasses import dataclass
from typing import Self

from osasim.scenario import Scenario
from osasim.ticks import NEVER, ticks


@dataclass(frozen=True, slots=True)
class Settings:
    switch: int
    sense: int
    header: int
    ack: int
    ack_timeout: int
    vacate: int
    hands_off: bool
    resumes: bool
    retries: int
    acks_only: bool
    collision_flag: bool

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        radio, mac = scenario.radio, scenario.mac
        return cls(
            switch=ticks(radio.switch_time),
            sense=ticks(scenario.sensing.time),
            header=ticks(radio.header_time),
            ack=ticks(radio.ack_time),
            ack_timeout=ticks(radio.ack_time if radio.ack_timeout is None else radio.ack_timeout),
            vacate=ticks(radio.vacate_time),
            hands_off=mac.handoff != "none",
            resumes=mac.interrupted == "resume",
            retries=NEVER if mac.retries is None else mac.retries,
            acks_only=scenario.sensing.feedback == "ack",
            collision_flag=scenario.users.collision_flag,
        )
