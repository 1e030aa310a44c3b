"""Tables and figures of one fit."""
