"""Keeps the names and labels from a user's file plain text."""


def on_screen(text: object) -> str:
    """Text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def in_csv(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@")) else text
