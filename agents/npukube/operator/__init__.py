"""The operator: runs AscendJobs, and writes the rank tables of all jobs."""
