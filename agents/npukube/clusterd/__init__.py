"""ClusterD: gathers what the nodes report into the ConfigMaps that schedulers read."""
