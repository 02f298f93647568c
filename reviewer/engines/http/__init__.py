"""The engines that call a model's HTTP API: Responses and Chat Completions."""
