"""The operator: AscendJobs and rank tables."""
