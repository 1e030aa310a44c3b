from kcde_cli.data.reading.fit_columns import Roles, read_columns


def read_pairs(source, x, y, dialect):
    """One x, y and the notes."""
    found = read_columns(source, Roles(y, [x]), dialect)
    return found.x.iloc[:, 0], found.y, found.notes
