"""The whole job in one call, on this machine or on a cluster."""
