"""Defenses against injection, for a scan to test and for production to keep."""
