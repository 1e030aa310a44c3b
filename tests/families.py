"""Every shipped part, by name."""

from kcde_cli.study.families import load_family

CONDITIONAL, DISCRETE = load_family("conditional"), load_family("discrete")
