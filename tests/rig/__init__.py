"""What the tests share: a model server, some tools, and ways to call dyeline."""
