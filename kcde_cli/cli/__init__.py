"""The commands, one thin file each. They import heavy modules only when they run."""
