"""The keeper: one resident process for each home, and the ancestor of all that nervous starts.

    keeper ─┬─ subreaper ── daemon ── its workers
            │       └────── its orphans
            ├─ relay
            └─ inspector ── py-spy      (only under Yama)

It carries out orders and makes no judgement. Daemons and the relay outlive it.
"""
