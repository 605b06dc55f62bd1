"""Helpers that run `phon serve`, and operate its pages through Playwright."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import psutil

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


class Server:
    """`phon serve ARGUMENTS` in `directory`, as a context manager."""

    def __init__(self, directory, *arguments):
        self.directory = directory
        command = [sys.executable, "-m", "phonlang", "serve", "--no-browser", *arguments]
        self.process = subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        assert self.url.startswith("http://127.0.0.1:")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
        self.process.wait(timeout=60)
        self.process.stdout.close()


def is_alive(process):
    # In a container, no process may reap an orphan.
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def open_page(page, server, name=""):
    """Load the page `name`, and wait until it is connected to the server."""
    page.goto(server.url + name)
    page.wait_for_function("() => window.did_handshake")


def choose_option(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def download_text(page, label, index=0):
    """Press the download button `label`, such as "CSV", and return the file's text."""
    with page.expect_download() as download:
        page.get_by_role("button", name=label).nth(index).click()
    return Path(download.value.path()).read_text("utf-8-sig")


def download_rows(page, index=0):
    return list(csv.DictReader(io.StringIO(download_text(page, "CSV", index))))


def run_job(page, label):
    """Press the button `label`, and wait until its job has a result."""
    previous_results = page.locator(".job-panel .result").element_handles()
    page.get_by_role("button", name=label, exact=True).click()
    for element in previous_results:
        element.wait_for_element_state("hidden")
    page.locator(".job-panel .result").first.wait_for()


def choose_radio(page, label):
    """Select the radio button `label`, and wait until the server has replaced its fields."""
    button = page.locator(".form .actions button").last.element_handle()
    page.get_by_role("radio", name=label).click()
    button.wait_for_element_state("hidden")


def read_column(page, name, index=0):
    """Return the displayed cells of the column `name` in a table of the results."""
    table = page.locator(".table-view table").nth(index)
    number = table.locator("th").all_text_contents().index(name) + 1
    return table.locator(f"td:nth-child({number})").all_text_contents()
