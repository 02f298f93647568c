"""Parts of the benchmarks that measure time and memory: `commands`, `limits`, `scale` and `speed`."""
