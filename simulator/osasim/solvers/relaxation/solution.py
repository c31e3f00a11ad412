"""A solution of the relaxation's linear programme, and of its dual; and the bound that a price gives."""

from typing import NamedTuple

from osasim.schema import Floats
from osasim.solvers.relaxation.arm_table import ArmTable


class Bound(NamedTuple):
    value: float
    price: float
    """What one more play in every slot would add, per slot."""


class Relaxation(NamedTuple):
    table: ArmTable
    discount: float
    occupancy: Floats  # [state, action] of one arm
    play_probability: Floats  # [state] the soft-budget policy; in a state that it never visits, the better action
    advantage: Floats  # [state] of playing over waiting, at the price: the LP index
    values: Floats  # [state] V
    gains: Floats  # [kind] nu
    price: float  # rho
    rate: float  # the optimum, per discounted slot
