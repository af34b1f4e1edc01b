"""Plugin code runs in a worker process, so that a crash or a hang costs one case. The worker never sees a golden."""
