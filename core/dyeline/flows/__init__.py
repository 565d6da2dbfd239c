"""From an agent to its map, and from the map to the flows that it allows."""
