"""The judges, and the panel that asks them."""
