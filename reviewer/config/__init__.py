"""What users can set: inputs, flags, the policy file and exclusion patterns."""
