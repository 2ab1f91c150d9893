"""Where tasks run: threads, processes or a cluster, within limits of threads and time."""
