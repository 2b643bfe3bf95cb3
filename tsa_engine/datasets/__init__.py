"""Features and simulated labels for the learning methods."""
