"""The web page in headless Chromium, driven over WebDriver."""

import json
import re
import shutil
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median
from typing import Any

from model import Json
from scratch import Figures, Scratch

LOADS = 3
FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1440,1000"]
# It ends in the task after a frame, so layout and painting are counted.
TIMER = """const done = arguments[0];
const all = (selector) => [...document.querySelectorAll(selector)];
const until = async (holds) => { do await new Promise(requestAnimationFrame); while (!holds()); };
let start = 0;
(async () => {
  %s
  await until(() => %s);
  setTimeout(() => done(performance.now() - start));
})();"""
ACTION = "await until(() => all('#transcript *').length); start = performance.now(); %s;"


@dataclass
class View:
    agent: str
    is_drawn: str
    """JavaScript, in which `all` lists what a selector matches."""
    action: str = ""
    """What is timed, once the agent is shown. Without it, the loading of the page is."""


def post(url: str, body: Json) -> Any:
    with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
        return json.load(response)["value"]


@contextmanager
def browser(at: Scratch) -> Iterator[str]:
    """Gives the session's address."""
    with subprocess.Popen(["chromedriver", "--port=0"], env=at.env, stdout=subprocess.PIPE, text=True) as driver:
        try:
            assert driver.stdout
            port = next(found[1] for line in driver.stdout if (found := re.search(r"successfully on port (\d+)", line)))
            wanted = {"goog:chromeOptions": {"args": FLAGS}, "timeouts": {"script": 120_000}}
            sessions = f"http://127.0.0.1:{port}/session"
            session = f"{sessions}/{post(sessions, {'capabilities': {'alwaysMatch': wanted}})['sessionId']}"
            try:
                yield session
            finally:
                urllib.request.urlopen(urllib.request.Request(session, method="DELETE")).close()
        finally:
            driver.kill()


def drawing(at: Scratch, site: Json, views: dict[str, View]) -> Figures:
    """The seconds until each view is on the screen."""
    if not shutil.which("chromedriver"):
        print("skipped: chromedriver is not installed")
        return {}
    with browser(at) as session:

        def once(view: View) -> float:
            for url in ("about:blank", f"{site['url']}/#agent={view.agent}"):
                post(f"{session}/url", {"url": url})
            script = TIMER % (view.action and ACTION % view.action, view.is_drawn)
            return float(post(f"{session}/execute/async", {"script": script, "args": []})) / 1000

        post(f"{session}/url", {"url": site["page"]})
        return {f"page, {name}": median(once(view) for _ in range(LOADS)) for name, view in views.items()}
