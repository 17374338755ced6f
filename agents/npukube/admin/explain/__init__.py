"""`npukube explain`: why a pod, job or chip waits."""
