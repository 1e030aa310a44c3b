import pytest
from click.testing import CliRunner

from kcde_cli.cli.main import main


@pytest.fixture
def kcde(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=None, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return result

    return run
