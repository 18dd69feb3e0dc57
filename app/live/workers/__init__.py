"""What runs in worker processes, each on its own replica of the experiment."""
