"""Hands trials and replays, as plain data, to this process or to others."""
