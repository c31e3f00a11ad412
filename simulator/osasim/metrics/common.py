"""The metrics that slotted runs and networks share. An engine narrows a range to what its scenario allows."""

from osasim.metrics.metric import Metric

THROUGHPUT = Metric("throughput", "Throughput", "reward per slot")
REWARD = Metric("reward", "Discounted total reward")
REGRET = Metric("regret", "Regret")
GAP = Metric("gap", "Gap in total reward")
RELATIVE_GAP = Metric("relative_gap", "Relative gap")
FAIRNESS = Metric("fairness", "Jain's fairness index", "", 0, 1)
SWITCHES = Metric("switches", "Switches per slot", "", 0)
PRIMARY_COLLISIONS = Metric(
    "primary_collisions", "Primary collisions per slot", "", 0, pooling="ratio", events="single"
)
SEND_IF_BUSY = Metric("primary_collision_probability", "P(send | busy)", "", 0, 1, "ratio", events="single")
USER_COLLISIONS = Metric("user_collisions", "User collisions per slot", "", 0, pooling="ratio", events="bursts")
USER_COLLISION_PROBABILITY = Metric(
    "user_collision_probability", "Share of packets that hit another user", "", 0, 1, "ratio", events="bursts"
)
