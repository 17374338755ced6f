"""What pods and their workloads ask for and have, read from API objects with no I/O."""
