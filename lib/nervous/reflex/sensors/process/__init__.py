"""Which process a daemon is. managers/lookup.py picks the locator for an entry."""
