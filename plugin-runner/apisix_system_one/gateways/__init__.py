"""Gateways carry a request in, walk the plan and report the outcome. They hold no routing rule."""
