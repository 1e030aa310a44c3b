"""`python -m kcde_cli` is the `kcde` command."""

from kcde_cli.cli.main import main

if __name__ == "__main__":
    main()
