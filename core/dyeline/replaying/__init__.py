"""Plays a recorded run again, perhaps with one thing changed, and finds where it departs."""
