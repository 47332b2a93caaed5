"""The route's model: the one source of the configuration, its defaults and its JSON Schema."""
