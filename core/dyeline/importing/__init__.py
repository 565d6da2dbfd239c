"""Turns the traces that other tools export into runs."""
