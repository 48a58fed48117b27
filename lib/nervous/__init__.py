"""The nervous system for a fleet of AI agent daemons. Every module here is private: see docs/interface.md."""

__version__ = "0.3.0"
