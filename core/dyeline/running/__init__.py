"""Loads an agent, and takes it through a run."""
