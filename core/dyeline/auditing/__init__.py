"""Finds the flows that stored runs really took."""
