"""Kernels that start at once, and that cannot outlive the command that started them.

Importing the scientific libraries takes longer than a quick notebook's own work. So on Linux one process
imports them, and each kernel is a copy of it. Elsewhere copying is unsafe, and each kernel starts afresh.
"""

import asyncio
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner
from tqdm import auto, std  # noqa: F401 (Imported before ipykernel, `auto` draws text and no widgets.)

from uslab.workbook.paths import KERNEL_ENVIRONMENT, PRELOAD

_COPIES = sys.platform == "linux"
_AT_IMPORT = KERNEL_ENVIRONMENT | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
_POLL_SECONDS = 0.02


class Kernels:
    """The kernels of one run. `modules` are imported once for all of them."""

    def __init__(self, modules: Iterable[str]) -> None:
        self.stopped = False
        self._context: Any = multiprocessing.get_context("forkserver" if _COPIES else "spawn")
        self._processes: list[BaseProcess] = []
        self._lock = threading.Lock()
        # A new process reads these as it starts, so they must be ours until `stop`.
        self._before = dict(os.environ)
        os.environ.update(_AT_IMPORT | {PRELOAD: " ".join(modules)})
        if _COPIES:
            self._context.set_forkserver_preload([__name__, "uslab.workbook._preload", "ipykernel.kernelapp"])
            multiprocessing.forkserver.ensure_running()

    def manager(self, variables: dict[str, str]) -> type[AsyncKernelManager]:
        """The class with which papermill starts a kernel that has these environment `variables`."""
        start = self._start

        class Manager(AsyncKernelManager):
            def __init__(self, **options: Any) -> None:
                # An installed kernel specification may point "python3" at another environment.
                super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
                provisioner = _Provisioner(kernel_spec=self.kernel_spec, parent=self)
                provisioner.start = lambda: start(self.connection_file, variables)
                self.provisioner = provisioner

        return Manager

    def stop(self) -> None:
        """Kill every kernel, with whatever it has started, and refuse to start more."""
        with self._lock:
            self.stopped = True
            for process in self._processes:
                _kill_tree(process)
        for name in (*_AT_IMPORT, PRELOAD):
            os.environ.pop(name, None)
        os.environ.update(self._before)

    def _start(self, connection_file: str, variables: dict[str, str]) -> BaseProcess:
        with self._lock:
            if self.stopped:
                raise RuntimeError("the run was stopped")
            arguments = (connection_file, os.environ | variables, Path.cwd())
            process = self._context.Process(target=_serve, args=arguments)
            process.start()
            self._processes.append(process)
            return process


class _Provisioner(LocalProvisioner):
    """Jupyter's view of a kernel that `multiprocessing` started."""

    start: Any
    process: Any = None

    async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
        self.process = self.start()
        return self.connection_info

    async def poll(self) -> int | None:
        return self.process.exitcode if self.process else 0

    async def wait(self) -> int | None:
        while (code := await self.poll()) is None:
            await asyncio.sleep(_POLL_SECONDS)
        self.process = None
        return code

    async def send_signal(self, signum: int) -> None:
        """Jupyter interrupts a kernel before it shuts it down, but ours is idle by then."""

    async def kill(self, restart: bool = False) -> None:
        if self.process:
            _kill_tree(self.process)

    terminate = kill


def _serve(connection_file: str, environment: dict[str, str], folder: Path) -> None:
    """In the new process: become a kernel."""
    from ipykernel.kernelapp import IPKernelApp

    # Its own lock is a semaphore, which a killed kernel would leave behind.
    std.tqdm.set_lock(threading.RLock())
    if hasattr(os, "setsid"):
        os.setsid()  # Ctrl-C reaches only the command, which then stops its kernels itself.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    multiprocessing.set_start_method(None, force=True)  # As in any other kernel.
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    app: Any = IPKernelApp.instance()
    app.initialize(["-f", connection_file, "--HistoryManager.enabled=False", "--log-level=CRITICAL"])
    app.start()
    app.shell.user_ns.clear()  # That closes any file that the notebook left open.
    _end()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        _end()


def _end() -> None:
    _kill(psutil.Process().children(recursive=True))
    os._exit(0)


def _kill_tree(process: BaseProcess) -> None:
    if process.is_alive():
        with suppress(psutil.NoSuchProcess):
            kernel = psutil.Process(process.pid)
            _kill([*kernel.children(recursive=True), kernel])


def _kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
