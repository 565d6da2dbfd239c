"""Scores runs: stored ones, and those of an experiment."""
