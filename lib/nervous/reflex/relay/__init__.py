"""The process in the path of a daemon's model calls. Start at `call.py`."""
