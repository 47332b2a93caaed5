"""The router behind the `system_one` balancer, and the gateways that carry requests to it."""

import sys

from .moved import OldPaths

sys.meta_path.append(OldPaths())
