"""How a stretch of time went: `tally` works it out and `words` says it, for `nervous report` and the site alike."""
