"""The static site: what happened, why, and what was learned."""
