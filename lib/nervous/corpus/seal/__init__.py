"""The seal: what the operator vouched for, its signature, and repair when the corpus no longer matches it."""
