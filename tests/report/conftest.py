import pytest

from support.pages import BROWSERS


@pytest.fixture(scope="session", params=BROWSERS)
def browser(request):
    with BROWSERS[request.param]() as opened:
        yield opened
