"""From types to JSON schemas, and from schemas to values that fit them."""
