"""The signals: ways to be alive and get nothing done. They page, and never lead to a cut or a restart.

Each is a wait for some outcome. `waits.py` says what a reading leaves a daemon waiting for, `review.py` times those
waits and raises the ones that are past their deadline, and `words.py` tells them.
"""
