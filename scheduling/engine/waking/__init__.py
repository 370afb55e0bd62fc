"""What a wake-up does between its reminder and its write."""
