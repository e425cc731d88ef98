"""A private JupyterLab on loopback, and the system's Chromium to look at it. The benchmarks use it too."""

import json
import os
import secrets
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

# Only a failure waits this long: every wait is on a condition.
SECONDS = 300
BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SERVER_FLAGS = [
    "--allow-root",
    "--no-browser",
    "--ServerApp.ip=127.0.0.1",
    "--ServerApp.port=0",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.extension_manager=readonly",
    "--LabApp.news_url=None",
]
_NO_NEWS = {"apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False}}


@contextmanager
def serve(command, book, home, settings, **variables):
    """The address and the token of a server that reads and writes none of the user's settings."""
    for plugin, values in (_NO_NEWS | settings).items():
        path = home / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    folders += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    private = {name: str(home / name) for name in folders} | {"JUPYTER_TOKEN": secrets.token_hex()}
    environment = os.environ | private | variables
    with subprocess.Popen(
        [*command, *SERVER_FLAGS], cwd=book, env=environment, stdin=subprocess.DEVNULL
    ) as process:
        try:
            deadline, runtime = time.monotonic() + SECONDS, Path(private["JUPYTER_RUNTIME_DIR"])
            # The server writes this page once its port and its JSON file are ready.
            while not any(runtime.glob("jpserver-*-open.html")):
                assert process.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
                time.sleep(0.1)
            yield json.loads(next(runtime.glob("jpserver-*.json")).read_text())
        finally:
            process.terminate()  # It stops its kernels first.


@contextmanager
def window():
    """A laptop's window. It fails if any page has asked for anything beyond this machine."""
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Install Chromium, or set CHROMIUM to the path of a browser built on it."
    expect.set_options(timeout=1000 * SECONDS)
    hosts = set()
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)
        context = chromium.new_context(viewport={"width": 1280, "height": 1000})
        context.set_default_timeout(1000 * SECONDS)
        context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield context
        chromium.close()
    assert hosts <= {"127.0.0.1", None}


def open_lab(server, browser):
    """A page with JupyterLab, ready for commands."""
    page = browser.new_page()
    page.goto(f"{server['url']}lab?token={server['token']}")
    page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
    return page
