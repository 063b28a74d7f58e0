"""Arrays: `Ragged`, portable `ops`, and conversion in and out of each framework."""
