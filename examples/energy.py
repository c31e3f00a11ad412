def net_of_energy(acked, sent, switched, hit_primary, sending=0.2, tuning=0.05, penalty=1.0):
    """A reward: a delivered packet, less the energy spent and a penalty for harm to the primary user."""
    return acked - sending * sent - tuning * switched - penalty * hit_primary
