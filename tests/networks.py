"""The network namespaces of rig.network, for the egress tests."""
from rig.network import WORLD_V4, WORLD_V6, Network, linked_networks

__all__ = ["WORLD_V4", "WORLD_V6", "Network", "linked_networks"]
