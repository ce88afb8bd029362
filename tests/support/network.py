"""A link between two ports on loopback, which can be cut as a network is: with no word to either end."""

import selectors
import socket
from contextlib import contextmanager, suppress
from threading import Event, Thread


class Link:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._is_cut, self._closing = False, Event()
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._carrying = Thread(target=self._carry)

    def __enter__(self):
        self._carrying.start()
        return self

    def __exit__(self, *error):
        self._closing.set()
        self._carrying.join()
        for key in list(self._selector.get_map().values()):
            key.fileobj.close()
        self._selector.close()

    @contextmanager
    def cut(self):
        """What is sent meanwhile is lost. Afterwards, each connection that lost something is reset."""
        self._is_cut = True
        try:
            yield
        finally:
            self._is_cut = False

    def _carry(self):
        broken = set()
        while not self._closing.is_set():
            while broken and not self._is_cut:
                self._close(broken.pop())
            for key, _ in self._selector.select(0.05):
                if key.fileobj is self._listener:
                    self._accept()
                elif key.fileobj.fileno() >= 0 and not self._pass_on(key.fileobj, key.data):
                    if self._is_cut:
                        self._selector.unregister(key.fileobj)
                        broken.update((key.fileobj, key.data))
                    else:
                        self._close(key.fileobj, key.data)

    def _accept(self):
        near, _ = self._listener.accept()
        try:
            far = socket.create_connection(self._target)
        except OSError:
            return near.close()
        for end, other in ((near, far), (far, near)):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._selector.register(end, selectors.EVENT_READ, other)

    def _pass_on(self, source, target):
        with suppress(OSError):
            if not self._is_cut and (data := source.recv(2**16)):
                target.sendall(data)
                return True
        return False

    def _close(self, *ends):
        for end in ends:
            with suppress(KeyError, ValueError):
                self._selector.unregister(end)
            end.close()
