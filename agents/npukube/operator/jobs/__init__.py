"""AscendJobs: their PodGroup, Service, pods and status."""
