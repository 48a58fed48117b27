"""Records in the form that a page shows: charts, diagrams, addresses and text."""
