"""What more than one gateway needs. The gateways never import each other."""
