"""All that the handlers of one replication read and change. Times are in ticks, and -1 stands for no one.

No field may share a name with an attribute of NumPy's records, such as `size`, which plain Python would read instead.
"""

import numpy as np

from osasim.compiling.structs import Struct, record

CLOCK = record(
    i8="now phase fired events stage row then user event"
    # What never changes. `first_*` are the first timers of each kind.
    " slot picks first_mark first_primary first_deadline first_arrival first_look first_station first_burst"
    " sense user_rows channel_rows"
    " marks logged held held_since",
    f8="discount switching_cost reward held_area held_squares",
    bool="capped uses_one one_wins acks_only collision_flag logging",
)
TIMER = record(i8="due timer")
"""A node of the tournament tree, with the earliest timer beneath it."""
GROUP = record(
    i8="switch header ack ack_timeout vacate look retries capacity arrivals sizes mac"
    " reply_gap rts",  # An ACK goes on the air this long after its packet, or with -1 is only waited for.
    f8="burst",
    bool="hands_off stays resumes aligned sized reserves shields spreads",
)
STATION = record(
    i8="group joins leaves patience closes first_slot place policy veto"  # The last two are stages.
    " doing since looked_at observed tunings calls called_at"
    " on_air until packets lead"  # of its turn
    " draws looks ranks"  # the numbers taken from its streams
    " held counted_until line head phase"  # of its queue
    " target left right"  # in a carrier's heap
    " rule look_delay permit permit_slot",  # under periodic sensing
    u8="chance_key detector_key rank_key arrival_key size_key",
    f8="gap length boldness",
    bool="saturated replays oracle watched hears_busy",
)
SENDER = record(
    i8="channel outcome step packet left frame start stop end whole returned detected starts next previous",
    f8="rank",
    bool="switched",
)
"""One of the channels that a user has chosen, and what it does there."""
PACKET = record(i8="state arrival failures", f8="unsent reward")
"""One that has been tried. Its size is in bits or, without `packet_bits`, in ticks of payload."""
WAITING = record(i8="arrival", f8="length")
SOURCE = record(i8="tick exact number draws left")
LINK = record(f8="rate", i8="tuned", bool="hears meets", i1="seen")
"""One channel as one user meets it."""
CHANNEL = record(
    i8="since attending harming accounted hit_before periods idle_law busy_law first_edge edge edges feed",
    u8="key",
    f8="mean_idle mean_busy false_alarm miss trusting defiant busy_periods periods_hit ticks_hit",
    bool="busy perfect",
)
RECEIVER = record(i8="active spread locked", f8="winning_rank")
CARRIER = record(i8="senders starts quiet_since busy_since was_quiet steps_before first decoding overlapped")
LISTENING = record(i8="step difs", bool="counts_busy_step")
COUNTS = record(
    f8="arrivals delivered lost_to_buffer lost_to_deadline lost_to_retries"
    " delay"  # summed over the delivered packets
    " queue_area backlogged"  # the integral of the number of packets held, and the time with any
    " reward discounted_reward"
    " delivered_reward"  # the part that came from packets which arrived whole and on time
    " transmissions user_collisions primary_collisions looks_at_busy sends_on_busy handoffs switches"
    " sending listening switching"
)
"""Totals since the run began. A step counts when it ends."""
MARK = record(i8="tick", f8="reward held_area held_squares")
LINE = record(i8="tick event channel user duration")


class Net(
    Struct,
    clock=(CLOCK, 1),
    timers=(TIMER, 1),
    stages=(np.int64, 2),  # [stage] its `native`, or zeros if Python must play it
    exchange=(np.int64, 1),  # between the handlers and a MAC
    chance=(np.float64, 1),
    asking=(np.int64, 1),  # for a policy: the slot of its last observation, and the present one
    picked=(np.int64, 2),  # [channel or flags, pick] between the handlers and a policy
    usable=(np.float64, 1),  # [channel] for an oracle
    groups=(GROUP, 1),
    stations=(STATION, 1),
    senders=(SENDER, 1),  # [user x picks + pick]
    packets=(PACKET, 1),  # likewise
    lines=(WAITING, 2),  # [user] a ring of the packets not yet tried
    sources=(SOURCE, 2),  # [user] the next packet to arrive, and the next to leave a line that is replayed
    links=(LINK, 2),  # [user, channel]
    channels=(CHANNEL, 1),
    edges=(np.int64, 1),  # the coming changes of the channels that keep to slots
    laws=(np.float64, 1),
    rules=(np.int64, 1),
    senders_in=(np.int64, 1),  # [channel] the users who have sent there in this slot
    sent_in=(np.int64, 2),  # [user, channel] the last slot in which it did, if a channel model asks
    receivers=(RECEIVER, 2),  # [place, channel]
    receiver_of=(np.int64, 1),  # [user]
    carriers=(CARRIER, 2),  # [place, channel]
    listening=(LISTENING, 1),  # [place]
    reach=(np.int64, 1),  # lists of places, laid end to end
    reach_starts=(np.int64, 2),  # [kind of list, user]
    counts=(COUNTS, 1),  # [user], and then [channel]
    delays=(np.int64, 2),  # [row, bin]
    delay_bins=(np.int64, 2),  # [row] the first and the last bin in use
    marks=(MARK, 1),
    log=(LINE, 1),
):
    pass
