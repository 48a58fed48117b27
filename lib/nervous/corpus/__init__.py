"""What the fleet has learned, verified before an agent inherits it."""
