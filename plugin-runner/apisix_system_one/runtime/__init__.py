"""What a process keeps and writes down for its routers: settings, memory, logs and metrics."""
