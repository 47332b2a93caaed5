"""The router behind the `system_one` balancer, and the gateways that carry requests to it."""
