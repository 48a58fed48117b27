"""What the tests, benchmarks and demo share."""
