"""The parts of `python -m benchmarks.speed`: one module for each way of reaching the features."""
