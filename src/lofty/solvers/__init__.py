"""Turn a point into outputs, by a function, a command, a queue or a recorded table."""
