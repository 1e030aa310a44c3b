"""The default estimate of a conditional law. docs/auto.md explains it step by step."""
