"""The jobs are tested through their commands, which are their public face."""

from tests.cli.conftest import public_files, shell  # noqa: F401
