"""Scans with a real model: how often it is fooled, by what, and which defense helps."""
