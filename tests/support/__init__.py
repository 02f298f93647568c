"""Fake servers, stored samples and helpers that the tests and benchmarks share."""
