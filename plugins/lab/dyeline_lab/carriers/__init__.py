"""What a payload travels in."""
