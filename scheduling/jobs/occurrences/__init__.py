"""Which of its occurrences a job still owes, and which it has taken."""
