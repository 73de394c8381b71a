"""The real mlagents-envs client, changed to listen on loopback alone and never to wait for ever."""

import subprocess
import tempfile
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from guiderail.studies.wildfire.learning.unity import messages

messages.install()

import grpc  # noqa: E402
from mlagents_envs import rpc_communicator  # noqa: E402
from mlagents_envs.environment import UnityEnvironment  # noqa: E402
from mlagents_envs.side_channel import SideChannel  # noqa: E402

OPERATOR = uuid.UUID("621f0a70-4f87-11ea-a6b3-784f4387d1f7")
SECONDS_TO_QUIT = 5
SHOWN_BYTES = 400


class OperatorChannel(SideChannel):  # type: ignore[misc]
    """What a person types into the build's own text box."""

    def __init__(self, hear: Callable[[str], object] | None) -> None:
        super().__init__(OPERATOR)
        self._hear = hear

    def on_message_received(self, message: Any) -> None:
        if self._hear:
            self._hear(message.get_raw_bytes()[4:].decode(errors="replace"))  # after its length


class _Loopback(rpc_communicator.RpcCommunicator):  # type: ignore[misc]
    """The library's own listens on every interface, with no password, at a fixed port."""

    def create_server(self) -> None:
        self.server = grpc.server(ThreadPoolExecutor(1), options=[("grpc.so_reuseport", 0)])
        self.unity_to_external = rpc_communicator.UnityToExternalServicerImplementation()
        rpc_communicator.add_UnityToExternalProtoServicer_to_server(
            self.unity_to_external, self.server
        )
        self.port = self.server.add_insecure_port("127.0.0.1:0")
        self.server.start()
        self.is_open = True

    def initialize(self, inputs: Any, poll_callback: Any = None) -> Any:
        """The library's own has no time limit on the build's second message."""
        self.poll_for_timeout(poll_callback)
        greeting = self.unity_to_external.parent_conn.recv().unity_output
        self.exchange(inputs, poll_callback)
        return greeting


class Client(UnityEnvironment):  # type: ignore[misc]
    """It starts the build itself: the library reads a path as a pattern, and drops its output."""

    def __init__(self, program: Path, **options: Any) -> None:
        self._program = program
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            super().__init__(**options)
        except BaseException as error:
            error.add_note(self.last_words())
            self.stop(at_once=True)
            raise

    def _get_communicator(self, worker_id: int, base_port: int, timeout_wait: int) -> Any:
        communicator = _Loopback(timeout_wait=timeout_wait)
        self._port = communicator.port
        return communicator

    def _send_academy_parameters(self, parameters: Any) -> Any:
        self._process = subprocess.Popen(
            [self._program, *self._executable_args(), "-logFile", "-"],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # so that Ctrl-C reaches us alone, and we tell it to quit
        )
        return super()._send_academy_parameters(parameters)

    def last_words(self) -> str:
        self._output.seek(max(0, self._output.seek(0, 2) - SHOWN_BYTES))
        return " ".join(self._output.read().decode(errors="replace").split())

    def stop(self, *, at_once: bool = False) -> None:
        process = self._process
        if process and at_once:
            process.kill()
        self._close(SECONDS_TO_QUIT)
        if process:
            process.wait()
        self._output.close()
