import pytest

from support.pages import chromium


@pytest.fixture(scope="session")
def browser():
    with chromium() as opened:
        yield opened
