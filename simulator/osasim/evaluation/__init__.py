"""The exact values of policies, found by running their own steps on every outcome."""
