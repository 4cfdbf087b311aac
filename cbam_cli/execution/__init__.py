"""From configs to finished runs: jobs, plans, the worker process, and the pools of workers."""
