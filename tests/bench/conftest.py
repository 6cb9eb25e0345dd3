from tests.cli.conftest import public_files, shell  # noqa: F401
