"""Finds the lines that a finding is about, when it is raised and after later pushes."""
