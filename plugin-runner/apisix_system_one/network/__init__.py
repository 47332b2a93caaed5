"""The HTTP client that rankers and gateways share."""
