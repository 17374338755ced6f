"""The cluster's NPU nodes: what they have, who holds it, and where a job would fit."""
