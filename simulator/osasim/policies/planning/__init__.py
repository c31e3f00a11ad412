"""Policies that are told a model of the channels, or need none."""
