"""Runs the rows of a paper's table: plans the jobs, estimates their time, and gives each its own process."""
