"""The hash-chained ledgers, and what each one holds."""
