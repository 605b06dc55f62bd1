import asyncio
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from playwright.sync_api import expect
from workbench_server import (
    choose_option,
    choose_radio,
    download_text,
    is_alive,
    open_page,
    run_job,
)

from phonlang.web.fit_examples import EXAMPLES
from phonlang.web.workers import Worker

TIMEOUT_SECONDS = 90
SPECIAL_FILE_NAME = """-o it's "$HOME" `id` <img src=x>.csv"""
SPECIAL_WORDS = ["k e l u m i", "--help", "$HOME", "it's", '"x"', "<img src=x>", "tampa"]

requires_posix_shell = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")


def run_displayed_command(page, server, suffix=""):
    definition = f'phon() {{ {shlex.quote(sys.executable)} -m phonlang "$@"; }}'
    script = f"{definition}; {page.locator('.command code').inner_text()} {suffix}"
    return subprocess.run(
        ["sh", "-c", script], cwd=server.directory, capture_output=True, encoding="utf-8"
    )


def test_cancellation_kills_the_worker_and_its_children(tmp_path):
    async def cancel_call():
        path = tmp_path / "pid"
        code = f"import os, time; print(os.getpid(), file=open({str(path)!r}, 'w')); time.sleep(99)"
        task = asyncio.create_task(worker.call(subprocess.call, [sys.executable, "-c", code]))
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not (path.exists() and path.read_text()):
                await asyncio.sleep(0.05)
            child = psutil.Process(int(path.read_text()))
            processes = [child, child.parent()]
            task.cancel()
            while any(map(is_alive, processes)):
                await asyncio.sleep(0.05)
        assert task.cancelled()
        assert await worker.call(abs, -1) == 1

    worker = Worker(tmp_path)
    try:
        # Playwright may be running an event loop in the main thread.
        with ThreadPoolExecutor() as executor:
            executor.submit(asyncio.run, cancel_call()).result()
    finally:
        worker.stop()


def test_job_survives_a_reload_until_it_is_cancelled(server, page):
    open_page(page, server, "fit")
    choose_radio(page, "Noisy Harmonic Grammar")
    page.get_by_text("More options").click()
    page.get_by_label("--trials").fill("10000000")
    processes = psutil.Process(server.process.pid).children()
    page.get_by_role("button", name="Try an example").click()
    expect(page.get_by_role("progressbar", name="Running")).to_be_visible()

    open_page(page, server, "fit")
    expect(page.locator(".command code")).to_contain_text("--trials 10000000")
    assert all(map(is_alive, processes))
    page.get_by_role("button", name="Cancel").press("Enter")
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    assert sum(not is_alive(process) for process in processes) == 1

    page.get_by_label("--trials").fill("100")
    run_job(page, "Fit")
    rows = download_text(page, "CSV")
    open_page(page, server, "fit")
    assert download_text(page, "CSV") == rows


@requires_posix_shell
def test_command_with_a_special_file_name_reproduces_the_table(server, page):
    constraint = "<img src=x>$a^$"
    data = EXAMPLES["tableaux"].data.replace("NoCoda", constraint)
    (server.directory / SPECIAL_FILE_NAME).write_text(data)
    open_page(page, server, "fit")
    choose_option(page, "Data file", SPECIAL_FILE_NAME)
    run_job(page, "Fit")
    expect(page.get_by_role("cell", name=constraint)).to_be_visible()
    expect(page.locator("img[src=x]")).to_have_count(0)
    assert run_displayed_command(page, server, "--format csv").stdout == download_text(page, "CSV")
    assert (server.directory / "fit.svg").exists()


@requires_posix_shell
def test_command_with_special_words_reproduces_the_error_and_the_table(server, page):
    open_page(page, server, "stimuli")
    choose_option(page, "Spec", "kelumi (bundled)")
    choose_option(page, "Notation", "The spec's own")
    page.get_by_label("Real words").fill("\n".join(SPECIAL_WORDS))
    run_job(page, "Generate")
    completed = run_displayed_command(page, server)
    assert completed.returncode == 1
    assert page.locator(".message.error").inner_text() == completed.stderr.rstrip()

    page.get_by_text("More options").click()
    page.get_by_role("checkbox", name="--skip-unknown").click()
    run_job(page, "Generate")
    arguments = shlex.split(page.locator(".command code").inner_text())
    assert arguments[4::2][: len(SPECIAL_WORDS)] == SPECIAL_WORDS
    expect(page.locator("img[src=x]")).to_have_count(0)
    assert run_displayed_command(page, server, "--format csv").stdout == download_text(page, "CSV")
