"""Envoy as a gateway: the ext_proc service, and the bootstrap that walks its plans.

Only the service's modules need the extra `envoy`; a bootstrap is plain data.
"""
