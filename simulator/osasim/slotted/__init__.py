"""Slotted time. A slot is a list of steps, played on many lanes by a compiled loop or on one by SimPy."""
