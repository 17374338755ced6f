"""Rank tables: from the annotations of a job's pods to hccl.json."""
