"""Small agents as data, on one loop."""
