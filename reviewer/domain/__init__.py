"""The values that all packages share, such as a change and a finding, and the rules about them. No I/O."""
