"""Firefox and WebKitGTK, driven through WebDriver. Only `make smoke` runs this directory."""

import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from support.commands import ROOT, RUNSHELF, run_command

TIMEOUT_SECONDS = 30


def pytest_collection_modifyitems(items):
    # Selenium's WebKitGTK class calls its own deprecated API, and its services leave an HTTP error unclosed.
    for item in items:
        item.add_marker(pytest.mark.filterwarnings("ignore:setting remote_server_addr:DeprecationWarning"))
        item.add_marker(pytest.mark.filterwarnings("ignore:Implicitly cleaning up <HTTPError:ResourceWarning"))


class BrowserWindow:
    """A WebDriver session whose lookups wait for their result."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get(url)

    def wait_until(self, condition, description):
        wait = WebDriverWait(self.driver, TIMEOUT_SECONDS, 0.05, ignored_exceptions=[StaleElementReferenceException])
        return wait.until(lambda _: condition(), description)

    def find(self, selector, text=""):
        """Wait for a visible element that matches `selector` and contains `text`, and return it."""

        def find_visible_element():
            elements = self.driver.find_elements(By.CSS_SELECTOR, selector)
            return next((element for element in elements if element.is_displayed() and text in element.text), None)

        return self.wait_until(find_visible_element, f"no visible {selector} contains {text!r}")


def find_program(name):
    path = shutil.which(name)
    if path is None:
        pytest.fail(f"`make smoke` needs {name} on PATH")
    return path


def start_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox") or find_program("firefox-esr")
    options.add_argument("--headless")
    # Automation turns this off, but it determines which local files share storage for real users.
    options.set_preference("security.fileuri.strict_origin_policy", True)
    return webdriver.Firefox(options, webdriver.FirefoxService(find_program("geckodriver")))


def start_webkit():
    options = webdriver.WebKitGTKOptions()
    options.binary_location = str(next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser")))
    options.add_argument("--automation")
    return webdriver.WebKitGTK(options, webdriver.WebKitGTKService(find_program("WebKitWebDriver")))


@pytest.fixture(params=[start_firefox, start_webkit], ids=["firefox", "webkit"])
def window(request):
    """A new browser with empty storage."""
    with request.param() as driver:
        driver.set_window_size(1280, 800)
        yield BrowserWindow(driver)


@pytest.fixture(scope="session")
def build_example(tmp_path_factory):
    """Return a function that builds the example archive with the settings `config`, and returns its directory."""

    def build_with_config(config, **variables):
        directory = tmp_path_factory.mktemp("example")
        (directory / "site.toml").write_text(config)
        cache_directory = str(directory / "cache")
        run_command(
            *RUNSHELF, "build", ROOT / "content", cwd=directory, RUNSHELF_CACHE_DIR=cache_directory, **variables
        )
        return directory / "public"

    return build_with_config
