"""Policies by which several users learn to keep apart."""
