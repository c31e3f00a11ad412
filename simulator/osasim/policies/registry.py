"""The built-in policies, by their names in scenarios.

Each is a plain class, or a function that asks for the `problem` and returns a `Policy`. Its annotations validate its
parameters, and the first line of its docstring describes it to users. It raises `InputError` for a problem on which
it has no meaning.
"""

from typing import Any

from osasim.policies.learning import changing, model_learning, restless, ucb
from osasim.policies.planning import age, blind, fixed, follow_pattern, ftva, lookahead, lp, myopic, optimal, periodic
from osasim.policies.planning.round_robin import round_robin
from osasim.policies.planning.whittle import whittle
from osasim.policies.sharing import decentralized, musical_chairs

BUILT_IN: dict[str, Any] = {
    "best-fixed": fixed.best_fixed,
    "best-mean": fixed.best_mean,
    "cd-ucb": changing.ChangeDetectingUcb,
    "centralized": ucb.centralized,
    "d-ucb": changing.DiscountedUcb,
    "dp": optimal.dp,
    "dsee": restless.Dsee,
    "fixed": fixed.fixed,
    "follow-pattern": follow_pattern.follow_pattern,
    "ftva": ftva.ftva,
    "genie": myopic.genie,
    "kl-ucb": ucb.kl_ucb,
    "lookahead": lookahead.lookahead,
    "lp-priority": lp.lp_priority,
    "lp-random": lp.lp_random,
    "max-age": age.MaxAge,
    "mc-top-m": decentralized.mc_top_m,
    "musical-chairs": musical_chairs.musical_chairs,
    "myopic": myopic.myopic,
    "online-myopic": model_learning.online_myopic,
    "online-whittle": model_learning.online_whittle,
    "periodic": periodic.periodic,
    "proportional": blind.proportional,
    "rand-top-m": decentralized.rand_top_m,
    "random": blind.random,
    "rca": restless.Rca,
    "rho-rand": decentralized.rho_rand,
    "round-robin": round_robin,
    "selfish": ucb.selfish,
    "sw-ucb": changing.SlidingWindowUcb,
    "thompson": model_learning.thompson,
    "ucb": ucb.ucb,
    "whittle": whittle,
}
