"""Run `serve` as a Windows service: python -m edge_agent.service.windows LOG_FILE [OPTIONS]"""

import os
import subprocess
import sys

import servicemanager
import win32service
import win32serviceutil

from broker.support.windows import SERVICE


class Service(win32serviceutil.ServiceFramework):
    _svc_name_ = SERVICE

    def __init__(self, arguments: list[str]):
        super().__init__(arguments)
        self._stopping = False
        with open(sys.argv[1], "ab") as log:
            command = [sys.executable, "-m", "edge_agent", "serve", *sys.argv[2:]]
            self._server = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def SvcDoRun(self) -> None:
        self._server.wait()
        if not self._stopping:
            os._exit(1)  # Windows restarts only a service that ends without saying so

    def SvcStop(self) -> None:
        """Nothing that was acknowledged is lost, and the workers and the agent follow."""
        self._stopping = True
        self.ReportServiceStatus(win32service.SERVICE_STOP_PENDING)
        self._server.terminate()

    SvcShutdown = SvcStop


if __name__ == "__main__":
    servicemanager.Initialize()
    servicemanager.PrepareToHostSingle(Service)
    servicemanager.StartServiceCtrlDispatcher()  # type: ignore[no-untyped-call]
