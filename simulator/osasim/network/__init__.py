"""The network in continuous time, on SimPy. `run.py` puts it together, and `clock.py` orders its events."""
