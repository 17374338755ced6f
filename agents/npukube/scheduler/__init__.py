"""The scheduler: chooses nodes and chips on behalf of stock Volcano and kube-scheduler."""
