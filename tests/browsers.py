"""Pages in real browsers: Chromium and Firefox, at the width of a desk and of a phone.

tests/conftest.py makes the fixtures known. A test takes `open_page`, and runs in Chromium unless
it is marked with one of the sets of browsers below:

    @on_every_screen
    def test_it_opens(open_page, device):
        assert_accessible(open_page(url, device))
"""

import os
import shutil
import socket
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

AXE = Path(__file__).parents[1] / "node_modules/axe-core/axe.min.js"
PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
DESK = {"viewport": {"width": 1280, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
PATIENCE_MS, POLL_MS = 20_000, 50
PARTS = ".part", ".crdownload"  # of a download that goes on
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


def on_screens(*in_ci):
    """`make test-all` runs the other browsers and widths too."""
    cases = []
    for browser in PROGRAMS:
        for width, device in {"desk": DESK, "phone": PHONE}.items():
            name = f"{browser}-{width}"
            marks = () if name in in_ci else pytest.mark.slow
            cases.append(pytest.param(browser, device, id=name, marks=marks))
    return pytest.mark.parametrize(("browser_name", "device"), cases)


on_every_screen = on_screens("chromium-phone", "firefox-desk")
in_both_browsers = pytest.mark.parametrize(
    "browser_name", ["chromium", pytest.param("firefox", marks=pytest.mark.slow)]
)


def require(is_there, reason):
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def find_program(browser_name):
    path = next(filter(None, map(shutil.which, PROGRAMS[browser_name])), None)
    require(path, f"no {browser_name} on PATH")
    return path


def launch_chromium(playwright, downloads):
    path = find_program("chromium")
    return playwright.chromium.launch(
        executable_path=path, args=QUIET.split(), downloads_path=downloads
    )


def launch_firefox(playwright, downloads, closed_port):
    """The channel drives a stock Firefox, by WebDriver BiDi.

    Firefox calls its maker on its own accord. So it gets no DNS, and a proxy that refuses every
    connection. Loopback addresses go past a proxy.
    """
    preferences = {
        "network.dns.disabled": True,
        "network.trr.mode": 5,  # no DNS over HTTPS either
        "network.proxy.type": 1,
        "network.proxy.socks": "127.0.0.1",
        "network.proxy.socks_port": closed_port,
        "network.proxy.socks5_remote_dns": True,
        "network.proxy.failover_direct": False,
        "network.proxy.allow_bypass": False,
        "browser.download.alwaysOpenPanel": False,  # it would take the focus from the page
        "dom.ipc.processPrelaunch.enabled": False,  # spare processes only cost time
    }
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=find_program("firefox"),
        firefox_user_prefs=preferences,
        downloads_path=downloads,
    )


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture
def download(downloads):
    """Gives the text of the file that an action saves.

    It watches the folder, since Firefox has no event for a file that a script has made.
    """

    def download(page, action):
        earlier = set(downloads.iterdir())
        action()
        for _ in range(PATIENCE_MS // POLL_MS):
            page.wait_for_timeout(POLL_MS)
            new = list(set(downloads.iterdir()) - earlier)
            with suppress(FileNotFoundError):  # a part is renamed when it is whole
                if len(new) == 1 and new[0].suffix not in PARTS and new[0].stat().st_size:
                    return new[0].read_text("utf-8-sig")
        return pytest.fail("no file was saved")

    return download


@pytest.fixture(scope="module")
def browser_named(downloads):
    """Starts each browser when it is first asked for.

    Playwright runs an event loop in this thread, so it must not outlive the file that needs it.
    """
    expect.set_options(timeout=PATIENCE_MS)
    with ExitStack() as running:
        with pytest.MonkeyPatch.context() as patch:
            # Or Playwright asks DNS for localhost's IPv6 address, where /etc/hosts has none.
            patch.setenv("RES_OPTIONS", "attempts:0")
            playwright = running.enter_context(sync_playwright())
        closed = running.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))  # and never listens

        @cache
        def launch(name):
            if name == "firefox":
                closed_port = closed.getsockname()[1]
                return running.enter_context(launch_firefox(playwright, downloads, closed_port))
            return running.enter_context(launch_chromium(playwright, downloads))

        yield launch


@pytest.fixture
def browser_name():
    return "chromium"


@pytest.fixture
def page_problems():
    """It must be empty when the test ends. A test that causes one on purpose takes it out."""
    problems = []
    yield problems
    assert problems == []


@pytest.fixture
def open_page(browser_named, browser_name, page_problems):
    """Opens an address, with no cookies. Each console message, error in a script, or request to
    another server or file is one of the `page_problems`."""
    with ExitStack() as pages:

        def open_page(url, device=DESK, **options):
            def check_request(request):
                if not request.url.startswith(("data:", "blob:", home_of(url))):
                    page_problems.append(request.url)

            page = pages.enter_context(browser_named(browser_name).new_page(**device, **options))
            page.on("console", lambda message: page_problems.append(message.text))
            page.on("pageerror", lambda error: page_problems.append(error.message))
            page.on("request", check_request)
            page.goto(url)
            return page

        yield open_page


def home_of(url):
    parts = urlsplit(url)
    return f"file://{parts.path}" if parts.scheme == "file" else f"{parts.scheme}://{parts.netloc}/"


def assert_accessible(page):
    require(AXE.exists(), "no axe-core: run make node_modules")
    page.evaluate(AXE.read_text("utf-8"))
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    assert [(each["id"], each["nodes"][0]["html"]) for each in found] == []


def assert_fits(page):
    """Nothing makes the reader scroll sideways."""
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def go_back(page):
    """In Firefox, `page.go_back` waits for a load that a step within one document never brings."""
    page.evaluate("history.back()")


def tab_to(page, target, most_presses=150):
    """Reach a control by the keyboard alone."""
    element = target.element_handle()
    for _ in range(most_presses):
        if element.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {target}")
