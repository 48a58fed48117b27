"""Search without a model. Each feature of an event is a set of bits, and a score is a weighted sum of sets."""
