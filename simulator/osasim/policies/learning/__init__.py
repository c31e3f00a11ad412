"""Policies that learn the channels from their own observations."""
