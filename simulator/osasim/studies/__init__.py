"""Running a scenario: its experiment, jobs, executors, store and tables."""
